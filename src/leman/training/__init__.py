"""One loop for all tasks, with its batches, objectives and settings."""
