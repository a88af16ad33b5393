"""The Kafka stream, on Faust. docs/architecture.md has the whole path of a record."""
