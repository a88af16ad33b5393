"""Extracting files, without Kafka."""
