"""`recover`: parameter and model recovery, by fitting simulated subjects whose parameters and models are known."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from caudate.core.checks import check_count, check_mapping
from caudate.core.errors import InputError, unknown_name
from caudate.core.result import Result
from caudate.core.words import aligned_frame, counted, joined
from caudate.data.signals import RecordedSignal
from caudate.experiment.signals.options import signal_options
from caudate.fitting.api import Columns, MethodOptions, Names, fit_formula
from caudate.fitting.criteria import subject_criteria
from caudate.fitting.estimators.methods import METHODS
from caudate.fitting.likelihoods.base import check_comparable
from caudate.fitting.parameters.formula import (
    ModelFormula,
    names_and_models,
    parameter_options,
    parse_formulas,
    unique_names,
)
from caudate.fitting.result import Fit
from caudate.fitting.simulated_recordings import RecordingDesign
from caudate.fitting.simulated_subjects import RecoveryDesign
from caudate.fitting.true_values import Truth, names_in
from caudate.parallel.execution import Folder, study

_POOR_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class Recovery(Result):
    """What `recover` returns. `parameters` summarises parameter recovery, and `matrix()` model recovery."""

    kind = "recovery"

    settings: Mapping[str, Any]
    subjects: pd.DataFrame
    """A row for each model, subject and parameter: the true value, the estimate and its 90% interval."""
    winners: pd.DataFrame
    """A row for each simulated subject and criterion: the model that generated the data, and the best one fitted."""

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each parameter's correlation with its true values, bias, RMSE, and the coverage of its 90% intervals."""
        grouped = self.subjects.dropna().groupby(["model", "parameter"], sort=False)
        return pd.DataFrame([{"model": model, "parameter": name} | _accuracy(rows) for (model, name), rows in grouped])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The proportion of each simulated model's subjects for whom each fitted model was the best."""
        names, keys = list(self.settings["models"]), ["criterion", "simulated", "fitted"]
        all_cells = pd.MultiIndex.from_product([self.winners["criterion"].unique(), names, names], names=keys)
        proportions = self.winners.groupby(keys[:2])["fitted"].value_counts(normalize=True)
        return proportions.reindex(all_cells, fill_value=0.0).rename("share").reset_index()

    def matrix(self, criterion: str = "log_evidence") -> pd.DataFrame:
        """The confusion matrix of model recovery.

        Args:
            criterion: What decides the best model for a subject: "log_evidence", "bic" or "aic".

        Returns:
            Proportions of subjects, with a row for each simulated model and a column for each fitted one.

        Example:
            >>> models = ["delta", "delta(alpha=0.05)"]
            >>> cd.recover(models, "reversal-bandit", subjects=4, trials=100).matrix("bic").shape
            (2, 2)
        """
        if criterion not in set(self.confusion["criterion"]):
            raise unknown_name("criterion", criterion, self.confusion["criterion"].unique())
        rows, names = self.confusion[self.confusion["criterion"] == criterion], list(self.settings["models"])
        return rows.pivot(index="simulated", columns="fitted", values="share").loc[names, names]

    def summary(self) -> str:
        table, settings = self.parameters, self.settings
        lines = [
            f"Recovery on {settings['on']}: {counted(settings['subjects'], 'simulated subject')} for each model, "
            f"fitted by {METHODS[settings['method']]}",
            *aligned_frame(table, "z.2f"),
        ]
        if len(poor := table[~(table["correlation"] >= _POOR_CORRELATION)]):
            names = ", ".join(poor["parameter"] + " of " + poor["model"])
            lines.append(f"Poorly recovered, with a correlation below {_POOR_CORRELATION}: {names}")
        if len(settings["models"]) > 1:
            lines += ["", "The share of subjects that each model won, by marginal likelihood:"]
            lines += aligned_frame(self.matrix().rename_axis("simulated \\ fitted").reset_index(), ".2f")
        return joined(lines)

    def tables(self) -> dict[str, pd.DataFrame]:
        confusion = {"confusion": self.confusion} if len(self.settings["models"]) > 1 else {}
        return {"parameters": self.parameters, **confusion, "subjects": self.subjects}


def recover(
    models: Any,
    design: Any,
    *,
    signals: Mapping[str, str] | None = None,
    nuisance: Names | None = None,
    subjects: int = 100,
    trials: int | None = None,
    truth: Mapping[str, str | float] | str | None = None,
    method: str | None = None,
    params: Mapping[str, Any] | None = None,
    free: Names | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    groups: Columns | None = None,
    covariates: Columns | None = None,
    nested_in: str | None = None,
    starts: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    resume: Folder = None,
) -> Recovery:
    """Measure how well each model's parameters can be recovered, and how often one model is mistaken for another.

    Args:
        models: A learner or several, as for `fit`. A dictionary gives them names.
        design: A task; or `Trials` or a recording, whose design is simulated as often as it takes to reach `subjects`.
        signals, nuisance: As for `fit`. Unless `truth` names them, a signal's gain, offset and noise are each subject's
            own, as is its drift; on a task they are 1, 0 and 1, with no drift.
        subjects: The number of subjects to simulate for each model.
        trials: On a task, the number of trials for each subject; by default the task's usual number, or 200.
        truth: For a parameter, the distribution of its true values, such as "beta(2, 2)". By default they are spread
            around the parameter's default. A pair such as "alpha~beta" takes a correlation. Or "fitted", to draw
            subjects from the population that each model finds in your own data.
        params, free, bounds, priors, split: As for `fit`. Each applies to every model that has the parameter.
        method, groups, covariates, nested_in, starts, chains, draws, tune, target_accept: As for `fit`.
        seed: The seed of the true values, the simulations and the fits.
        workers, executor, resume: As for `fit`.

    Returns:
        A `Recovery`, with the tables `parameters` and `subjects` and, for several models, a confusion `matrix()`.

    Example:
        >>> recovery = cd.recover("delta", "reversal-bandit", subjects=10, trials=100)
        >>> recovery.parameters["parameter"].tolist()
        ['alpha', 'beta']
    """
    names, given = names_and_models(models)
    if not given:
        raise InputError("a recovery needs at least one model")
    tied = signal_options(signals, nuisance)
    formulas = parse_formulas(given, parameter_options(params, free, bounds, priors, split), tied)
    options = MethodOptions(
        method, groups, covariates, nested_in, starts, chains, draws, tune, target_accept, seed, workers
    )
    kind: Any = RecoveryDesign
    if isinstance(design, RecordedSignal):
        kind = RecordingDesign
    elif tied:
        from caudate.fitting.simulated_signals import SignalsDesign

        kind = SignalsDesign
    design = kind(design, check_count("subjects", subjects, low=3), trials, workers)
    with study(executor, resume):
        return _recover(names, formulas, design, truth if truth == "fitted" else check_mapping("truth", truth), options)


def _recover(
    names: list[str],
    formulas: list[ModelFormula],
    design: RecoveryDesign | RecordingDesign,
    truth: Mapping[str, str | float] | str,
    options: MethodOptions,
) -> Recovery:
    rng = np.random.default_rng(check_count("seed", options.seed, low=0))
    simulators = [design.simulator(formula) for formula in formulas]
    check_comparable([simulator.likelihood for simulator in simulators])
    names = unique_names(names or [simulator.likelihood.name for simulator in simulators])
    free = [each for simulator in simulators for each in simulator.space.free_parameters]
    known = [each.name for each in free] + [each.parameter for each in free]
    stated = {} if isinstance(truth, str) else truth
    for name in {name for key in stated for name in names_in(key)} - set(known):
        raise unknown_name("free parameter", name, known)

    estimates: list[pd.DataFrame] = []
    winners: list[pd.DataFrame] = []
    for name, formula, simulator in zip(names, formulas, simulators, strict=True):
        source = Truth(stated, options.nested_in, _fitted(formula, design, options) if truth == "fitted" else None)
        for repeat in range(design.repeats):
            true, trials = simulator.simulate(source, rng)
            fits = {other: fit_formula(each, trials, options) for other, each in zip(names, formulas, strict=True)}
            estimates += _true_and_estimated(name, fits[name], true, repeat)
            winners += _winners(name, fits, options.workers) if len(fits) > 1 else []
    models = {name: fit.settings for name, fit in fits.items()}
    settings = {"models": models, "method": fits[name].method, "truth": truth, **design.settings}
    settings |= {"subjects": design.repeats * design.subjects_per_repeat, "seed": options.seed}
    winners = winners or [pd.DataFrame(columns=["criterion", "simulated", "fitted"])]
    return Recovery(settings, pd.concat(estimates, ignore_index=True), pd.concat(winners, ignore_index=True))


def _fitted(formula: ModelFormula, design: RecoveryDesign | RecordingDesign, options: MethodOptions) -> Fit:
    data = design.recording if isinstance(design, RecordingDesign) else design.trials
    if data is None:
        raise InputError("truth='fitted' needs your own data to fit, and a task has none")
    by_eb = options._replace(method="eb", starts=None)
    return fit_formula(formula, data, options if options.method == "nuts" else by_eb)


def _true_and_estimated(model: str, fit: Fit, true: pd.DataFrame, repeat: int) -> Iterator[pd.DataFrame]:
    for name in (name for name in true if name in fit.space.names):
        interval = {end: fit.subjects[fit.column(name, f"_{end}")] for end in ("low", "high")}
        keys = {"model": model, "repeat": repeat, "subject": fit.subjects["subject"], "parameter": name}
        yield pd.DataFrame(keys | {"true": true[name], "estimate": fit.subjects[name]} | interval)


def _winners(simulated: str, fits: Mapping[str, Fit], workers: int | None) -> Iterator[pd.DataFrame]:
    criteria = {name: subject_criteria(fit, workers) for name, fit in fits.items()}
    for criterion, sign in (("log_evidence", 1), ("bic", -1), ("aic", -1)):
        best = pd.DataFrame({name: sign * table[criterion] for name, table in criteria.items()}).idxmax(axis=1)
        yield pd.DataFrame({"criterion": criterion, "simulated": simulated, "fitted": best})


def _accuracy(rows: pd.DataFrame) -> dict[str, float]:
    error = rows["estimate"] - rows["true"]
    varied = min(rows["estimate"].nunique(), rows["true"].nunique()) > 1
    return {
        "correlation": rows["estimate"].corr(rows["true"]) if varied else np.nan,
        "bias": error.mean(),
        "rmse": np.sqrt((error**2).mean()),
        "coverage": rows["true"].between(rows["low"], rows["high"]).mean(),
    }
