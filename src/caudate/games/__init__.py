"""Two-player games and the networks that teach themselves to play them."""

import lazy_loader

UNFINISHED: int
"""What a game's `result` returns for a state in which play goes on."""

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
