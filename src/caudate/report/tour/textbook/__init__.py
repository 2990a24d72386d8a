"""The section `textbook` of the tour: the figures of Sutton and Barto (2018), a module for each part of the book."""
