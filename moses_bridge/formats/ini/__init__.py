"""moses.ini: its text, its features, its weights and the files that it names."""
