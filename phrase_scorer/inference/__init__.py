"""Using trained models: scoring given targets, and searching for good ones."""
