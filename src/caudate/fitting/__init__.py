"""Fitting learners to recorded behaviour."""
