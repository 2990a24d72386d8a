"""The condition driver: a learner is taken through a design, and its errors are read out as dopamine."""
