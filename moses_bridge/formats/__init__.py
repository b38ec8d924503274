"""Readers and writers of the files that Moses uses."""
