"""The public calls behind the commands. Each reads its input files and writes its output files."""
