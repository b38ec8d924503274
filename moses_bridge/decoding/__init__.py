"""Phrase-based decoders behind one protocol: the real Moses binary, and a built-in one."""
