"""The commands. Each imports its heavy modules when it runs, so `--help` is instant."""
