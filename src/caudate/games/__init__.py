"""Two-player games and the networks that teach themselves to play them."""
