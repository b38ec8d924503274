"""Reading and writing Moses's n-best lists, and recovering the weights behind their totals."""
