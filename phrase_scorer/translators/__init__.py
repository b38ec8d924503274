"""Translation systems that stay loaded: phrase-based, neural, and the hybrid of them."""
