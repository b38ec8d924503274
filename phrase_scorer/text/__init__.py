"""From text to words, from words to ids, and from ids to batches."""
