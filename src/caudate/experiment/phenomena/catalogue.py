"""The rows and the columns of the matrix."""

import importlib
from typing import Any

from caudate.experiment.phenomena.phenomenon import Phenomenon
from caudate.learners.catalogue import CONDITIONING_MODELS

SECTIONS = {
    "Behaviour": "behaviour",
    "Dopamine": "dopamine",
    "Circuits, drugs and lesions": "circuits",
}
"""Each section's title, and the module in this package whose `PHENOMENA` are its rows."""

MODELS = [*CONDITIONING_MODELS]
MODELS.insert(MODELS.index("td-serial-compound"), "td-0")
"""The models that are taken through every design."""

PARAMETERS: dict[str, dict[str, Any]] = {"anccr": {"k": 0.01}}
"""A model's one set of parameters is its defaults, but for these. ANCCR's authors use this k for blocking."""

FEWEST_RUNS = {"anccr": 8}
"""Its values depend on the random waits between trials, so they are averaged over animals."""


def sections() -> dict[str, list[Phenomenon]]:
    return {title: importlib.import_module(f"{__package__}.{name}").PHENOMENA for title, name in SECTIONS.items()}
