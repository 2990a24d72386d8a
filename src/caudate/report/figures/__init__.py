"""One module for each kind of result, named by its `kind`. Its `plots(result)` yields the figures, main one first."""
