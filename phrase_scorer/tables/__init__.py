"""The job behind `phrase-score`."""
