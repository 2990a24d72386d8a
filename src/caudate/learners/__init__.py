"""Learners: the protocol, shared learning and choice rules, and the built-in models."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["rules"])  # It is public as `cd.rules`.
