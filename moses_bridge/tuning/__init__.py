"""Finding feature weights that maximise BLEU, on fixed n-best lists or around a decoder."""
