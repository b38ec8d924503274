"""Reading and writing files under docs/input-rules.md, and the work folder of resumable jobs."""
