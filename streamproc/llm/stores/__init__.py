"""Where the bucket and the cache keep their state: Redis for a fleet, or this process and a file."""
