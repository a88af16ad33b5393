"""The target schema: attributes, their types and their rules."""
