"""What an operator asks of a pipeline as a whole, across its services."""
