"""One trainer for every architecture, on phrase pairs or on sentences."""
