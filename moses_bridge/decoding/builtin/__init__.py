"""A phrase-based decoder that is interchangeable with Moses, and needs no C++ build."""
