"""Labelled examples: the few most like a record are shown to the model, and all of them teach known values."""
