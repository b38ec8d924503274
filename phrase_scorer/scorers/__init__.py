"""The features that tables and n-best lists can be given, and their one loader."""
