"""The result of `phenomena`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from caudate.core.result import Result
from caudate.core.words import counted, joined, table_line
from caudate.experiment.phenomena.ccnlab.scoring import GOOD, Experiment
from caudate.experiment.phenomena.phenomenon import Phenomenon

if TYPE_CHECKING:
    import pandas as pd

REPRODUCES, FAILS, NOT_APPLICABLE = "reproduces", "fails", "not applicable"
_MARKS = {REPRODUCES: "+", FAILS: "-", NOT_APPLICABLE: "."}
_MAX_DETAILED = 4  # With up to this many experiments, or one model, the summary gives the numbers.


class Verdict(NamedTuple):
    word: str
    sides: tuple[tuple[float, float, bool], ...] = ()
    """For each test, its two sides and whether it holds."""
    note: str = ""
    share: float = np.nan
    """Of the plausible settings of the parameters that were tried, the share that reproduces the finding."""

    @property
    def mark(self) -> str:
        return _MARKS[self.word] + ("" if np.isnan(self.share) else f"{100 * self.share:.0f}")


class Score(NamedTuple):
    corrected: float
    original: float
    """By CCNLab's scoring as it stands."""
    simulated: np.ndarray


@dataclass(frozen=True, eq=False)
class Phenomena(Result):
    """The verdicts of `phenomena`: a row for each experiment and a column for each model."""

    kind = "phenomena"
    sections: Mapping[str, list[Phenomenon]]
    by_model: Mapping[str, Mapping[str, Verdict]]
    settings: Mapping[str, Any]
    scored: list[Experiment] = field(default_factory=list)
    scores_by_model: Mapping[str, Mapping[str, Score]] = field(default_factory=dict)

    @property
    def experiments(self) -> list[Phenomenon]:
        return [row for rows in self.sections.values() for row in rows]

    @property
    def verdicts(self) -> dict[str, dict[str, str]]:
        """The matrix as nested dicts: each verdict by the experiment's id, and then by the model's name."""
        return {row.id: {name: own[row.id].word for name, own in self.by_model.items()} for row in self.experiments}

    @property
    def matrix(self) -> pd.DataFrame:
        """A row for each experiment and a column for each model: "reproduces", "fails" or "not applicable"."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.verdicts, orient="index").rename_axis("phenomenon")

    @property
    def shares(self) -> pd.DataFrame:
        """As `matrix`, with the share of a plausible range of parameters that reproduces each finding."""
        import pandas as pd

        shares = {name: {row: each.share for row, each in own.items()} for name, own in self.by_model.items()}
        return pd.DataFrame(shares).rename_axis("phenomenon")

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each CCNLab experiment and model: its score, and its original_score before the corrections."""
        import pandas as pd

        rows = [
            (each.id, name, *own[each.id][:2], each.source, each.text)
            for each in self.scored
            for name, own in self.scores_by_model.items()
        ]
        return pd.DataFrame(rows, columns=["experiment", "model", "score", "original_score", "source", "design"])

    def good_scores(self, model: str) -> tuple[int, int]:
        scores = self.scores_by_model[model].values()
        return sum(each.corrected > GOOD for each in scores), sum(each.original > GOOD for each in scores)

    def models_in(self, section: str) -> list[str]:
        """The models that some experiment of a section applies to."""
        ids = [row.id for row in self.sections[section]]
        return [name for name, own in self.by_model.items() if any(own[each].word != NOT_APPLICABLE for each in ids)]

    def summary(self) -> str:
        n_models, n_rows = len(self.by_model), len(self.experiments)
        lines = [f"{counted(n_models, 'model')} on {counted(n_rows + len(self.scored), 'experiment')}"]
        if n_rows and self.settings["samples"]:
            lines.append(f"Beside a verdict: the % of {self.settings['samples']} plausible settings that reproduce it")
        if n_rows <= _MAX_DETAILED or n_models == 1:
            lines += [line for row in self.experiments for line in self._details(row)]
        else:
            lines.append(", ".join(f"{mark} {word}" for word, mark in _MARKS.items()))
            lines += [line for title in self.sections for line in self._grid(title)]
        return joined([*lines, *self._score_grid()])

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        described = [
            (row.id, title, row.finding, row.design, "; ".join(map(str, row.tests)), row.source, _null(row))
            for title, rows in self.sections.items()
            for row in rows
        ]
        tests = [
            (row.id, name, str(test), *sides)
            for row in self.experiments
            for name, own in self.by_model.items()
            for test, sides in zip(row.tests, own[row.id].sides, strict=False)
        ]
        means = [
            (each.id, name, *point, observed, simulated)
            for each in self.scored
            for name, own in self.scores_by_model.items()
            for point, observed, simulated in zip(each.points, each.observed, own[each.id].simulated, strict=True)
        ]
        columns = ["experiment", "model", "group", "trials", "phase", "block", "observed", "simulated"]
        return {
            "matrix": self.matrix.reset_index(),
            "shares": self.shares.reset_index(),
            "experiments": pd.DataFrame(
                described, columns=["phenomenon", "section", "finding", "design", "tests", "source", "null"]
            ),
            "tests": pd.DataFrame(tests, columns=["phenomenon", "model", "test", "left", "right", "holds"]),
        } | ({"scores": self.scores, "means": pd.DataFrame(means, columns=columns)} if self.scored else {})

    def facts(self) -> Mapping[str, Any]:
        tables = self.tables()
        shown: dict[str, Any] = {
            name: tables[name] for name in ("experiments", "tests", "shares", "scores") if name in tables
        }
        return {"verdicts": self.verdicts, **shown}

    def _grid(self, section: str) -> Iterator[str]:
        models, rows = self.models_in(section), self.sections[section]
        marks = {row.id: [self.by_model[name][row.id].mark for name in models] for row in rows}
        return _columns(section, models, marks, 5 if self.settings["samples"] else 3)

    def _score_grid(self) -> Iterator[str]:
        if models := list(self.scores_by_model):
            scores = {
                each.id: [self.scores_by_model[name][each.id].corrected for name in models] for each in self.scored
            }
            rows = {row: ["." if np.isnan(x) else f"{100 * x:z.0f}" for x in own] for row, own in scores.items()}
            for place, label in enumerate([f"above {100 * GOOD:.0f}", "the same by CCNLab's own scoring"]):
                rows[label] = [str(self.good_scores(name)[place]) for name in models]
            yield from _columns("CCNLab: agreement with published means, out of 100 (. undefined)", models, rows, 5)

    def _details(self, row: Phenomenon) -> Iterator[str]:
        if len(self.by_model) == 1:
            width = max(len(each.id) for each in self.experiments)
            yield from [_heading("experiment", width)] * (row is self.experiments[0])
            yield _with_numbers(row.id.ljust(width), row, *self.by_model.values())
            return
        yield from (f"\n{row.id}: {row.finding} ({row.source})", f"  design: {row.design}")
        yield f"  test: {'; '.join(map(str, row.tests))}"
        width = max(map(len, self.by_model))
        yield _heading("model", width)
        yield from (_with_numbers(name.ljust(width), row, own) for name, own in self.by_model.items())


def _null(row: Phenomenon) -> str:
    return f"{row.null[0]} with {', '.join(f'{k}={v}' for k, v in row.null[1].items())}" if row.null else ""


def _columns(title: str, models: list[str], rows: Mapping[str, list[str]], width: int) -> Iterator[str]:
    """A grid whose columns are headed by a staircase of the models' names."""
    indent = max(map(len, rows)) + 4
    yield from ("", title)
    if models:
        stairs = (" " * indent + "|".ljust(width) * place + name for place, name in enumerate(models))
        yield table_line("\n".join(stairs), ["", *models])
        for label, cells in rows.items():
            text = f"  {label}".ljust(indent) + "".join(cell.ljust(width) for cell in cells)
            yield table_line(text.rstrip(), [label, *cells])


def _heading(lead: str, width: int) -> str:
    return table_line(f"  {lead:<{width}}  verdict", [lead, "verdict", "test"])


def _with_numbers(lead: str, row: Phenomenon, verdicts: Mapping[str, Verdict]) -> str:
    verdict = verdicts[row.id]
    share = "" if np.isnan(verdict.share) else f" {verdict.share:4.0%}"
    numbers = [
        f"{left:z.3f} {'' if holds else 'not '}{test.sign} {right:z.3f}"
        for test, (left, right, holds) in zip(row.tests, verdict.sides, strict=False)
    ]
    cells = [lead, f"{verdict.word:<10}{share}", f"{'; '.join(numbers)}{verdict.note}"]
    return table_line(f"  {'  '.join(cells)}".rstrip(), cells)
