"""Running stages in worker processes. Nothing here knows what the stages do."""
