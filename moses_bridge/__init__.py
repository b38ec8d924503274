"""Moses files, programs and algorithms. Nothing here imports torch or `phrase_scorer`."""
