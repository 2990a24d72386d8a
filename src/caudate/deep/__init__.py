"""Deep Q-learning and policy search."""
