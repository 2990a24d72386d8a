"""Exact solvers for finite MDPs."""
