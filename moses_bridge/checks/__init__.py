"""Finding what would break Moses or silently mislead it, including what our own readers forgive."""
