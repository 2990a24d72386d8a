"""The figures of several learners on one task."""

from collections.abc import Iterator

from caudate.experiment.simulation.several import Simulations
from caudate.report.drawing.plot import Plot
from caudate.report.figures.simulation import learners_plots


def plots(result: Simulations) -> Iterator[Plot]:
    return learners_plots(result.by_learner)
