"""Each command as one Python call, from files to files."""
