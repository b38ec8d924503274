"""Small types that everything else uses: errors, words, features, scorers and arrays."""
