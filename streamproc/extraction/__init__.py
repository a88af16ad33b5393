"""Record in, result out: prompts, reply reading and enforcement of the schema."""
