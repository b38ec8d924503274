"""Loading a translator from whatever the user has, and exporting one to a folder."""
