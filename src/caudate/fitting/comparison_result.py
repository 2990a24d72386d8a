"""`Comparison`: the tables and summary of several models of the same data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.result import Result
from caudate.core.words import aligned_frame, counted, joined
from caudate.fitting.estimators.methods import METHODS
from caudate.fitting.held_out import MIN_SUBJECTS, STRETCHES, paired_error
from caudate.fitting.random_effects import RandomEffectsSelection, random_effects_selection
from caudate.fitting.result import Fit

_TOTALS = ["max_log_likelihood", "aic", "bic", "log_evidence", "held_out"]
_SELECTION = ["frequency", "exceedance", "protected_exceedance"]


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """What `compare` returns. `models` has the totals, and `subjects` each subject's criteria."""

    kind = "comparison"

    settings: Mapping[str, Any]
    fits: Mapping[str, Fit]
    """The learners' fits. A ceiling has none."""
    criteria: Mapping[str, pd.DataFrame]
    """For each model, a table with a row for each subject."""
    scores: Mapping[str, np.ndarray]
    """For each model, the log probability of each stretch of held-out data: (subjects, stretches)."""
    chance: float | None = None
    """With a ceiling, the log probability of the held-out choices if each were a guess."""
    unconverged: Sequence[str] = ()
    """The models whose population, estimated without the held-out data, did not converge."""

    @cached_property
    def selection(self) -> RandomEffectsSelection | None:
        """Random-effects selection among the learners, if there are several."""
        evidence = [self.criteria[name]["log_evidence"] for name in self.fits]
        return random_effects_selection(np.column_stack(evidence)) if len(evidence) > 1 else None

    @cached_property
    def ceiling(self) -> str | None:
        """The ceiling that predicts the held-out choices best, if any was compared."""
        ceilings = (name for name in self.scores if name not in self.fits)
        return max(ceilings, key=lambda name: self.scores[name].sum(), default=None)

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """A row for each model and subject, with the probability that the subject follows that model."""
        table = pd.concat(self.criteria, names=["model", None]).reset_index(level=0).reset_index(drop=True)
        table = table.reindex(columns=["model", "subject", *_TOTALS, "probability"])
        if self.selection:
            table.loc[table["model"].isin(list(self.fits)), "probability"] = self.selection.attribution.T.ravel()
        return table

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each model, with the highest marginal likelihood first and any ceilings last."""
        totals = self.subjects.groupby("model", sort=False)[_TOTALS].sum(min_count=1)
        totals.insert(0, "parameters", totals.index.map({k: len(v.space.names) for k, v in self.fits.items()}))
        for column in _SELECTION:
            totals[column] = pd.Series(getattr(self.selection, column, np.nan), list(self.fits), float)
        if self.scores:
            top = self.scores[self.ceiling or str(totals["held_out"].idxmax())]
            totals["shortfall"] = pd.Series({name: (top - each).sum() for name, each in self.scores.items()})
            totals["shortfall_se"] = pd.Series({name: paired_error(top, each) for name, each in self.scores.items()})
        if self.ceiling and self.chance is not None:
            # A share of a gain that may be noise would mean nothing.
            gain = totals["held_out"] - self.chance
            totals["explained"] = gain / gain[self.ceiling] if gain[self.ceiling] > 5 else np.nan
        return totals.reset_index().sort_values(["log_evidence", "held_out"], ascending=False, ignore_index=True)

    @cached_property
    def parts(self) -> pd.DataFrame | None:
        """With recorded signals, a row for each model: the log-likelihood of the choices, and of each other column."""
        rows = [
            {"model": name, **fit.parts} for name, fit in self.fits.items() if fit.likelihood.has_signal and fit.parts
        ]
        return pd.DataFrame(rows) if rows else None

    @property
    def best(self) -> str:
        """The model with the highest marginal likelihood; among ceilings alone, the highest held-out likelihood."""
        return self.models["model"][0]

    def summary(self) -> str:
        table = self.models.drop(columns="exceedance").dropna(axis=1, how="all")
        formats = dict.fromkeys(["frequency", "protected_exceedance"], ".3f")
        formats |= {"parameters": ".0f", "explained": "z.0%"}
        methods = " and ".join(dict.fromkeys(METHODS[each.method] for each in self.fits.values()))
        subjects = counted(len(self.subjects) // len(table), "subject")
        lines = [
            f"{len(table)} models compared on {subjects}" + (f", fitted by {methods}" if methods else ""),
            *aligned_frame(table, "z.1f", **formats),
            "",
            *self._part_lines(),
            *self._selection_lines(),
            *self._held_out_lines(),
        ]
        lines += [f"{name}: {line}" for name, each in self.fits.items() for line in each.verdict.splitlines()]
        return joined(lines + [f"{name}: {line}" for name, each in self.fits.items() for line in each.warnings])

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"models": self.models, "subjects": self.subjects}
        if self.fits:
            group = pd.concat({name: each.group for name, each in self.fits.items()}, names=["model", None])
            tables["group"] = group.reset_index(level=0)
        return tables | ({} if self.parts is None else {"parts": self.parts})

    def facts(self) -> Mapping[str, Any]:
        risk = self.selection.omnibus_risk if self.selection else None
        return {"best": self.best, "ceiling": self.ceiling, "omnibus_risk": risk, **self.tables()}

    def _part_lines(self) -> Iterator[str]:
        if self.parts is not None:
            yield "The parts of each log-likelihood"
            yield from (*aligned_frame(self.parts, "z.1f"), "")

    def _selection_lines(self) -> Iterator[str]:
        if self.selection:
            table = self.models
            log_bayes_factor = table["log_evidence"][0] - table["log_evidence"][1]
            most_frequent = table.loc[table["protected_exceedance"].idxmax()]
            yield f"{self.best} has the highest marginal likelihood, by {log_bayes_factor:.1f} in its logarithm."
            yield (
                f"The probability that {most_frequent['model']} is the commonest among subjects is "
                f"{most_frequent['protected_exceedance']:.3f}; "
                f"that all are equally common, {self.selection.omnibus_risk:.3f}."
            )
        yield "Lower is better for aic, bic and shortfall, and higher for the rest."

    def _held_out_lines(self) -> Iterator[str]:
        if not self.scores:
            return
        for name in self.unconverged:
            yield f"{name}: its population did not converge on the earlier data, so do not rely on its held_out."
        top = f"the ceiling, {self.ceiling}" if self.ceiling else "the highest"
        many = len(next(iter(self.scores.values()))) >= MIN_SUBJECTS
        units = "subjects" if many else f"{STRETCHES} stretches of each subject's trials"
        yield f"shortfall is how far held_out lies below {top}; its standard error is paired, over {units}."
        if not (self.ceiling and self.fits):
            return
        learners = self.models[self.models["model"].isin(list(self.fits))]
        nearest = learners.sort_values("shortfall").iloc[0]
        name, gap, error, explained = (nearest[each] for each in ("model", "shortfall", "shortfall_se", "explained"))
        if gap > 2 * error:
            share = f": {1 - explained:.0%} of the ceiling's gain over chance" if 0 <= explained <= 1 else ""
            yield f"Even {name} leaves predictable behaviour unexplained, by {gap:.1f} ± {error:.1f}{share}."
        elif gap < -2 * error:
            yield f"{name} beats the ceiling, by {-gap:.1f} ± {error:.1f}, so these data show nothing that it misses."
        else:
            yield f"{name} is within two standard errors of the ceiling ({gap:z.1f} ± {error:.1f})."
