"""From the user's own kind of text to a system's tokens, and back."""
