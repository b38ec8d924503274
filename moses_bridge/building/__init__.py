"""Building a phrase-based system from parallel text, as Moses's trainer and `lmplz` do."""
