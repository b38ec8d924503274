"""The `check` command: finding faults in files that would crash Moses or silently mislead it."""
