"""Compilation: the only package that imports Numba or llvmlite."""

from caudate.core.compile.decorators import driver, interpreted_at_first, kernel, rule

__all__ = ["driver", "interpreted_at_first", "kernel", "rule"]
