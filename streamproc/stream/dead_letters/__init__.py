"""Reading dead letters, and sending their records through the stream again."""
