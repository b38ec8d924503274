"""N-gram language models: estimating, loading and querying them."""
