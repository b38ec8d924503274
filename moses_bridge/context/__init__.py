"""Tables in which each sentence has its own lines, so that a column can depend on the sentence."""
