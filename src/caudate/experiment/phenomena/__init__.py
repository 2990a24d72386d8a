"""The classic experiments, and which models reproduce them."""
