"""The T-maze, solved exactly and then learned."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("The value of a choice")
