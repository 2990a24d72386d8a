"""Tasks: the protocol, the finite MDP, and the built-in and imported ones."""
