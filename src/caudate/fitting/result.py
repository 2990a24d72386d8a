"""`Fit`: the tables, warnings and summary of a fitted model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from caudate.core.result import Result
from caudate.core.saving import Writer
from caudate.core.words import aligned_frame, counted, joined
from caudate.data.codes import listed
from caudate.fitting.estimators.group_table import animal_table, correlation_table, describe_correlations
from caudate.fitting.estimators.inference_data import with_log_likelihood, write_netcdf
from caudate.fitting.estimators.methods import METHODS, Estimates
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.space import ParameterSpace

_MODE_GAP_FOR_OPTIMA, _MODE_GAP_FOR_MEANS = 10.0, 5.0
"""A second mode is flagged within this log density of the first, where it could trap an optimiser or shift a mean."""


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """What `fit` and `fit_signal` return. See its `subjects`, `group`, `correlations`, `trials` and `warnings`."""

    kind = "fit"

    settings: Mapping[str, Any]
    likelihood: Likelihood
    space: ParameterSpace
    identified: np.ndarray
    """(subjects, free parameters): whether the subject's likelihood depends on the parameter at all."""
    estimates: Estimates
    files: Mapping[str, Writer] = field(default_factory=dict)
    """Further files to save, by name."""

    @property
    def method(self) -> str:
        return self.settings["method"]

    @property
    def group(self) -> pd.DataFrame:
        """A row for each statistic of each parameter, with its standard error and 90% interval."""
        return self.estimates.group

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """The population's latent correlation between a `first` and a `second` parameter, with its 90% interval.

        Between the levels of a split parameter, it is the test-retest reliability. `ml` and `map` give no rows.
        """
        return correlation_table(self.estimates.population, self.estimates.theta)

    @cached_property
    def animals(self) -> pd.DataFrame | None:
        """With `nested_in`, a row for each animal and parameter: its mean over sessions, with a 90% interval."""
        population = self.estimates.population
        return animal_table(population, self.estimates.theta) if population and population.animals else None

    @cached_property
    def posterior(self) -> Any:
        """For `nuts`, the draws and their pointwise log-likelihoods, as ArviZ's InferenceData (from 1.0 a DataTree)."""
        draws = self.estimates.inference_data
        return None if draws is None else with_log_likelihood(draws, self.likelihood, self.space)

    @property
    def log_likelihood(self) -> float:
        """The total: at the subjects' optima, or under `eb` and `nuts` its posterior mean."""
        return float(self.subjects["log_likelihood"].sum())

    @property
    def parts(self) -> dict[str, float]:
        """Where more than choices are observed: the log-likelihood of the choices, and of each column given them."""
        columns = [name for name in self.likelihood.scored if name not in ("choices", "misses")]
        return {name: float(self.trials[f"log_likelihood_{name}"].sum()) for name in ["choice", *columns] if columns}

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The input's rows, with the model's predictions and prediction errors, averaged as `log_likelihood` is."""
        return self.likelihood.mean_table(self.space.fixed, self.space.free_parameters, self.estimates.draws)

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """A row for each subject: the estimates with their SDs and 90% intervals, the goodness of fit, and flags."""
        likelihood, space = self.likelihood, self.space
        points, posteriors = self.estimates.points, self.estimates.subjects
        columns: dict[str, Any] = {"subject": list(likelihood.subjects)}
        by_suffix = {"": points, "_sd": posteriors.sd, "_low": posteriors.low, "_high": posteriors.high}
        for suffix, values in by_suffix.items():
            for name, column in zip(space.names, np.where(self.identified, values, np.nan).T, strict=True):
                columns[self.column(name, suffix)] = column
        log_likelihood, gap = self._mean_log_likelihood(), posteriors.mode_gap
        # A likelihood-ratio test against the null model, at 5%.
        log_ratio = np.maximum(log_likelihood, posteriors.max_log_likelihood) - likelihood.null_log_likelihood
        critical_value = chdtri(np.maximum(self.identified.sum(axis=1), 1), 0.05) / 2
        columns |= {
            f"n_{likelihood.observation}s": likelihood.n_observations,
            "log_likelihood": log_likelihood,
            "log_evidence": posteriors.log_evidence,
            "on_bound": self._on_bounds.any(axis=1),
            "two_modes": gap < (_MODE_GAP_FOR_OPTIMA if self.estimates.population is None else _MODE_GAP_FOR_MEANS),
            "mode_gap": np.where(np.isfinite(gap), gap, np.nan),
            "at_chance": log_ratio < critical_value,
        }
        return pd.DataFrame(columns)

    def column(self, name: str, suffix: str = "") -> str:
        """The name in `subjects` of a parameter's "_sd", "_low" or "_high" column.

        The underscore is doubled where that name is itself a parameter's, such as initial_sd.
        """
        return name + ("_" + suffix if suffix and name + suffix in self.space.names else suffix)

    @property
    def verdict(self) -> str:
        """What the test against shifted recordings says. It is empty where no signal was fitted."""
        return ""

    @property
    def warnings(self) -> list[str]:
        """A line for each kind of flagged subject, and for each failure to converge."""
        return list(self._warnings())

    def summary(self) -> str:
        likelihood, space, mixing = self.likelihood, self.space, self.estimates.mixing
        subjects = counted(len(likelihood.subjects), "subject")
        observations = counted(likelihood.n_observations.sum(), likelihood.observation)
        lines = [
            f"{likelihood.name} fitted by {METHODS[self.method]}: {subjects}, {observations}",
            f"Log-likelihood {self.log_likelihood:,.4f}; by chance {likelihood.null_log_likelihood.sum():,.4f}",
            *self._describe_parts(),
            "",
            *aligned_frame(self._summary_table(), ".3g"),
            "",
        ]
        if self.group["statistic"].str.contains("effect of ").any():
            lines.append("Effects are on the latent (probit) scale, and means in the parameter's own units.")
        lines += [*describe_correlations(self.estimates.population, self.correlations), *likelihood.remarks]
        apart = space.unidentified + space.adapted
        if fixed := [f"{name} = {value:g}" for name, value in space.fixed.items() if name not in apart]:
            lines.append(f"Fixed: {', '.join(fixed)}")
        lines += likelihood.describe_defaults(space.adapted)
        if space.unidentified:
            lines.append(f"Not fitted, having no effect on these data: {', '.join(space.unidentified)}")
        if mixing and mixing.mixed and not mixing.divergences:
            lines.append(mixing.describe())
        return joined([*lines, *self._warnings()])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"subjects": self.subjects, **self._population_tables(), "trials": self.trials}

    def facts(self) -> Mapping[str, Any]:
        facts = {"log_likelihood": self.log_likelihood, "warnings": self.warnings}
        facts |= {"parts": self.parts} if self.parts else {}
        mixing = {"mixing": self.estimates.mixing._asdict()} if self.estimates.mixing else {}
        return {**facts, **mixing, **self._population_tables(), "subjects": self.subjects}

    def attachments(self) -> dict[str, Writer]:
        draws = {} if self.posterior is None else {"posterior.nc": partial(write_netcdf, self.posterior)}
        return {**self.files, **draws}

    def _describe_parts(self) -> list[str]:
        parts = "; ".join(f"{name} {total:,.4f}" for name, total in self.parts.items())
        return [f"Its parts: {parts}"] if parts else []

    def _population_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"group": self.group, "correlations": self.correlations, "animals": self.animals}
        return {name: table for name, table in tables.items() if table is not None and len(table)}

    def _mean_log_likelihood(self) -> np.ndarray:
        evaluate = self.likelihood.value_function(self.space.fixed, self.space.free_parameters)
        draws = self.estimates.draws.swapaxes(0, 1)
        subjects = np.repeat(np.arange(len(draws)), draws.shape[1])
        return evaluate(subjects, draws.reshape(len(subjects), -1))[:, 0].reshape(len(draws), -1).mean(axis=1)

    @cached_property
    def _on_bounds(self) -> np.ndarray:
        """A posterior mean never reaches a bound, so it is flagged within 5% of one that could be widened."""
        space, fraction = self.space, (self.estimates.points - self.space.low) / self.space.width
        if self.estimates.population is None:
            return self.identified & (np.minimum(fraction, 1 - fraction) < 1e-4)
        declared = [self.likelihood.parameters[each.parameter] for each in space.free_parameters]
        low, high = np.array([(each.low, each.high) for each in declared]).T
        return self.identified & (((fraction < 0.05) & (space.low > low)) | ((fraction > 0.95) & (space.high < high)))

    def _warnings(self) -> Iterator[str]:
        table, mixing = self.subjects, self.estimates.mixing
        flags = {f"On a bound of {name}": self._on_bounds[:, k] for k, name in enumerate(self.space.names)}
        flags |= {"Two modes": table["two_modes"], "No better than chance": table["at_chance"]}
        for cause, flagged in flags.items():
            if flagged.any():
                yield f"{cause}: {counted(flagged.sum(), 'subject')} ({listed(list(table['subject'][flagged]))})"
        if not self.estimates.converged:
            yield "The population's estimate had not converged; check it with the method nuts"
        if mixing and (mixing.divergences or not mixing.mixed):
            yield from mixing.describe().splitlines()

    def _summary_table(self) -> pd.DataFrame:
        rows = self.group[~self.group["statistic"].isin(["sd", "median", "latent mean", "latent sd"])]
        if len(self.subjects) == 1:
            rows = pd.DataFrame({"parameter": self.space.names, "statistic": "", "estimate": self.estimates.points[0]})
            rows = rows.assign(low=self.estimates.subjects.low[0], high=self.estimates.subjects.high[0])
        first = ~rows["parameter"].duplicated()
        ranges = {name: f"{low:g} to {high:g}" for name, (low, high) in self.settings["bounds"].items()}
        sds = self.group[self.group["statistic"] == "sd"].set_index("parameter")["estimate"]
        return rows[["parameter", "statistic", "estimate"]].assign(**{
            "90% interval": [f"{low:.3g} to {high:.3g}" for low, high in zip(rows["low"], rows["high"], strict=True)],
            **({"SD of subjects": rows["parameter"].map(sds).where(first)} if len(sds) else {}),
            "range": rows["parameter"].map(ranges).where(first, ""),
        })  # fmt: skip
