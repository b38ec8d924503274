"""Analyses of models, and the offline HTML pages that show them."""
