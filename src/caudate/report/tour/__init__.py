"""The tour: a narrated report in which every figure is made by running the command that is printed above it."""

# Modules of this package, in the order in which they are read. Each has a function `section(tour: Tour)`.
SECTIONS = [
    "planning",
    "prediction",
    "control",
    "bandits",
    "dopamine",
    "circuits",
    "fitting",
    "deep",
    "games",
    "go",
]

# The modules of the package `textbook`, which make up the section of that name. It is written only on request.
CHAPTERS = ["bandits", "dynamic_programming", "monte_carlo", "temporal_differences", "planning", "average_reward"]
