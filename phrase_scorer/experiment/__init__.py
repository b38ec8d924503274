"""The comparison of phrase-based, hybrid and pure neural systems, as resumable stages."""
