"""Where the bucket, the cache and the ledger keep their state: Redis for a fleet, or this process and files."""
