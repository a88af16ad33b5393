"""The demo's schema and records: copies of schemas/cats.*, because only the package is installed."""
