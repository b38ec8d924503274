"""N-best lists."""
