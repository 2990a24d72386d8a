"""The types that compiled learners and tasks are made of."""
