"""Several learners on one task, side by side."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from caudate.core.errors import InputError, unknown_name
from caudate.core.result import Result
from caudate.core.words import bracketed_settings
from caudate.experiment.simulation.result import Simulation
from caudate.experiment.simulation.summary import summarise_several
from caudate.learners.catalogue import learner_name, load_learner
from caudate.learners.composition import assemble

if TYPE_CHECKING:
    import pandas as pd

_SHARED_SETTINGS = ("task", "policy", "features", "runs", "steps", "episodes", "points", "seed")


def with_own_params(
    learners: Sequence[Any], params: Mapping[str, Any], choice: str | None
) -> dict[str, tuple[Any, dict[str, Any]]]:
    """By label, each learner and its parameters: those in its brackets, and those of `params` that it can take."""
    parsed = [bracketed_settings(each) if isinstance(each, str) else (each, {}) for each in learners]
    if not parsed:
        raise InputError("a list of learners must not be empty")
    takers = {name: [_takes(source, [*own, name], choice) for source, own in parsed] for name in params}
    found: dict[str, tuple[Any, dict[str, Any]]] = {}
    for index, (given, (source, own)) in enumerate(zip(learners, parsed, strict=True)):
        label = _label(given, own)
        if label in found:
            raise InputError(f"{label} is asked for twice; give each different settings in brackets, as NAME=VALUE")
        # A name that no learner takes goes to all, to be refused there.
        shared = {name: value for name, value in params.items() if takers[name][index] or not any(takers[name])}
        found[label] = source, shared | own
    return found


def _takes(learner: Any, names: list[str], choice: str | None) -> bool:
    with contextlib.suppress(InputError):
        return bool(assemble(learner, names, choice))
    return False


def _label(given: Any, own: Mapping[str, Any]) -> str:
    """Swept parameters are left out, since they have columns of their own."""
    if not isinstance(given, str):
        return learner_name(load_learner(given))
    name = bracketed_settings(given)[0].rpartition(".py:")[2]
    fixed = ", ".join(f"{key}={value}" for key, value in own.items() if not isinstance(value, list))
    return f"{name}({fixed})" if fixed else name


@dataclass(frozen=True, eq=False)
class Simulations(Result):
    """A `Simulation` for each of several learners, found as `simulations["sarsa"]`. Tables gain a column `learner`."""

    kind = "simulations"

    by_learner: Mapping[str, Simulation]

    def __getitem__(self, learner: str) -> Simulation:
        if learner not in self.by_learner:
            raise unknown_name("learner in this result", learner, self.by_learner)
        return self.by_learner[learner]

    @cached_property
    def settings(self) -> Mapping[str, Any]:  # type: ignore[override]
        first = next(iter(self.by_learner.values())).settings
        own = {
            label: {name: value for name, value in runs.settings.items() if name not in _SHARED_SETTINGS}
            for label, runs in self.by_learner.items()
        }
        return {"learners": own} | {name: first[name] for name in _SHARED_SETTINGS if name in first}

    @cached_property
    def curve(self) -> pd.DataFrame:
        """Each learner's means over runs, with their 95% intervals."""
        return self._stacked({label: runs.curve for label, runs in self.by_learner.items()})

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run of each learner."""
        return self._stacked({label: runs.runs for label, runs in self.by_learner.items()})

    def summary(self) -> str:
        return summarise_several(self.by_learner)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables: dict[str, dict[str, pd.DataFrame]] = {}
        for label, runs in self.by_learner.items():
            for name, table in runs.tables().items():
                tables.setdefault(name, {})[label] = table
        return {name: self._stacked(by_learner) for name, by_learner in tables.items()}

    def facts(self) -> Mapping[str, Any]:
        return {"learners": {label: runs.facts() for label, runs in self.by_learner.items()}}

    def _stacked(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        import pandas as pd

        stacked = pd.concat(tables, names=["learner", None]).reset_index("learner").reset_index(drop=True)
        swept = [name for runs in self.by_learner.values() for name in runs.swept if name in stacked]
        return stacked[list(dict.fromkeys(["learner", *swept, *stacked]))]
