"""Putting what a teacher wrote into a phrase-based system, as files that Moses reads."""
