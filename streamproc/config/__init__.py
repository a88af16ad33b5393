"""The pipeline file: its sections, and loading it with errors that say what to change."""
