"""Adding the scores of any `Scorer` to tables, lists and configurations."""
