"""Files that are translated in place. Only their text changes, and all else stays byte for byte."""
