"""Every use of a private part of Faust or aiokafka. Their versions are pinned for the sake of this package."""
