"""Measures streamproc beside other ways to do the same job. docs/performance.md has the figures and the method."""
