"""Devices and threads, and compiled arithmetic for scoring on a CPU."""
