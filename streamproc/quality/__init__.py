"""Counts add up, and the Data Quality Index is a function of counts."""
