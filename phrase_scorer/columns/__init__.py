"""Adding the columns of models to a phrase table, for any text or for one."""
