"""The model client, with the cache and the rate-limit bucket that stand before every call."""
