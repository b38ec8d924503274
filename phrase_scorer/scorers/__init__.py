"""Scorers, which compute the new features of phrase tables and n-best lists."""
