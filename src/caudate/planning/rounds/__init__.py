"""Dynamic programming as the textbooks show it, a round at a time."""
