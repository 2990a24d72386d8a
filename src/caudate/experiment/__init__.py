"""The drivers that put a learner through a task or a recording, and their results."""
