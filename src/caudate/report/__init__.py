"""Plots, the HTML report and the browser boards."""
