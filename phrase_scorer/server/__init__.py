"""`hybrid-mt serve`: translators behind HTTP, for translation tools and for a browser."""
