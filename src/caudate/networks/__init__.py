"""The compiled multilayer perceptron."""
