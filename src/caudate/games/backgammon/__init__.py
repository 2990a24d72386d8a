"""Backgammon: its rules, its notations and the inputs of its networks."""

from caudate.games.backgammon.game import Backgammon, legal_positions

__all__ = ["Backgammon", "legal_positions"]
