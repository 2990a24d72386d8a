"""Summaries of reaction times and ratings that a model should reproduce: their quantiles, and how those change."""

import numpy as np
import pandas as pd

from caudate.core.fields import ObservedColumn
from caudate.data.trial_columns import column_values
from caudate.data.trials import Trials
from caudate.experiment.replay.starts import block_numbers
from caudate.fitting.behaviour import PredictedTrials, binned_by_presentation

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MIN_VALUES, _MAX_BINS = 5, 10


def quantiles_by_choice(trials: Trials, column: str, observed: Trials) -> pd.DataFrame:
    """Each quantile's mean over subjects and its standard error, by the kind of choice.

    The kinds are the stages of the two-step task, or else whether the option was the one that paid best in `observed`.
    """
    table = _values(trials, column)
    if trials.n_stages == 2:
        table["kind"] = np.where(trials.stage == 0, "first stage", "second stage")
    else:
        table["kind"] = np.where(table["choice"] == _best_paying(observed), "best-paying option", "other options")
    table = table.dropna(subset="value")
    table = table[table.groupby(["kind", "subject"])["value"].transform("size") >= min(_MIN_VALUES, len(table) // 4)]
    each = table.groupby(["kind", "subject"])["value"].quantile(np.array(QUANTILES))
    by_quantile = each.rename_axis(["kind", "subject", "quantile"]).groupby(["kind", "quantile"])
    return pd.DataFrame({"mean": by_quantile.mean(), "error": by_quantile.sem().fillna(0.0)}).reset_index()


def quantiles_over_learning(trials: Trials, column: str) -> pd.DataFrame:
    """The lowest, middle and highest of the quantiles, over all subjects, by the presentation of the stimulus."""
    rows, table = trials.transitions.rows, _values(trials, column)
    presentation = table.groupby([block_numbers(trials.transitions), rows["state"] * (trials.n_stages == 1)]).cumcount()
    table = binned_by_presentation(table, presentation // trials.n_stages, _MAX_BINS)
    each = table.groupby("trial")["value"].quantile(np.array(QUANTILES[::2]))
    return each.rename_axis(["trial", "quantile"]).rename("mean").dropna().reset_index()


def _values(trials: Trials, column: str) -> pd.DataFrame:
    choice = trials.predicted if isinstance(trials, PredictedTrials) else trials.transitions.rows["action"]
    values = np.where(choice >= 0, column_values(trials, column, ObservedColumn(missing=True)), np.nan)
    return pd.DataFrame({"subject": trials.session, "choice": choice, "value": values})


def _best_paying(trials: Trials) -> np.ndarray:
    """For each transition, the offered option that paid this subject most on average, for this stimulus."""
    rows, offers = trials.transitions.rows, trials.transitions.offers
    stimulus = np.unique(trials.session * trials.n_states + rows["state"].astype(np.int64), return_inverse=True)[1]
    paid = trials.answered & ~np.isnan(rows["reward"])
    totals, counts = np.zeros((2, stimulus.max() + 1, trials.n_actions))
    np.add.at(totals, (stimulus[paid], rows["action"][paid]), rows["reward"][paid])
    np.add.at(counts, (stimulus[paid], rows["action"][paid]), 1)
    means = np.where(counts > 0, totals / np.maximum(counts, 1), -np.inf)[stimulus]
    return (means if offers is None else np.where(offers[:, 0], means, -np.inf)).argmax(axis=1)
