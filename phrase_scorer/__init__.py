"""Neural models for Moses phrase-based translation."""
