"""`phrase-score`: adding neural columns to a phrase table, for any text or in context."""
