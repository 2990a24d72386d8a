"""Conditioning designs: the language, tables of timed events, and the sessions drawn from them."""
