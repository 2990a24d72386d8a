"""Summaries of behaviour that a model should reproduce: learning curves and stay probabilities."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from caudate.data.trials import Trials

_MAX_POINTS, _MAX_LINES = 40, 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictedTrials(Trials):
    """The subjects' own trials, with a model's choice on each, drawn one step ahead."""

    predicted: np.ndarray

    @classmethod
    def of(cls, trials: Trials, predicted: np.ndarray) -> "PredictedTrials":
        return cls(**{field.name: getattr(trials, field.name) for field in fields(Trials)}, predicted=predicted)


def learning_curves(trials: Trials) -> pd.DataFrame:
    """Mean reward and choice proportions, by the number of presentations of the stimulus in the block.

    The columns are measure, trial, and the mean and its standard error over subjects.
    """
    table = _choices_and_rewards(trials)
    presentation = table.groupby(["block", "state"]).cumcount()
    table = binned_by_presentation(table, presentation, _MAX_POINTS).query("choice >= 0")
    measures = {} if isinstance(trials, PredictedTrials) else {"reward": table["reward"]}
    if trials.n_stages == 1 and trials.n_states == 1 and trials.n_actions <= _MAX_LINES:
        shown = range(trials.n_actions == 2, trials.n_actions)
        measures |= {f"option {trials.action_names[each]}": table["choice"] == each for each in shown}
    elif trials.n_stages == 1 and trials.n_actions == 2 and trials.n_states <= _MAX_LINES:
        for state, name in enumerate(trials.state_names):
            label = f"option {trials.action_names[1]} in state {name}"
            measures[label] = table["choice"].where(table["state"] == state)
    curves = {name: _mean_over_subjects(values, table["subject"], table["trial"]) for name, values in measures.items()}
    if not curves:
        return pd.DataFrame(columns=["measure", "trial", "mean", "error"])
    return pd.concat(curves, names=["measure"]).reset_index()


def binned_by_presentation(table: pd.DataFrame, presentation: pd.Series, max_bins: int) -> pd.DataFrame:
    """Add `trial`, the middle of each row's bin. Presentations that under a quarter of the blocks reach are dropped."""
    n_trials = np.bincount(presentation)
    length = np.count_nonzero(4 * n_trials >= n_trials[0])
    width = -(-length // max_bins)
    return table.assign(trial=presentation // width * width + (width + 1) / 2)[presentation < length]


def stay_probabilities(trials: Trials, threshold: float) -> pd.DataFrame:
    """How often the previous choice for a stimulus is repeated, by whether its reward was above `threshold`.

    In the two-step task it is the first choice, and also by whether the transition was common (Daw et al. 2011).
    """
    table = _choices_and_rewards(trials)
    previous = table.groupby(["block", "state"]).shift()
    usable = (table["choice"] >= 0) & (previous["action"] >= 0) & previous["reward"].notna()
    table, previous = table[usable], previous[usable]
    kinds, names = (previous["reward"] <= threshold).astype(int), ["high reward", "low reward"]
    if trials.n_stages == 2:
        kinds = 2 * kinds + (previous["next_state"] != previous["action"] + 1)
        names = [f"{reward}, {transition}" for reward in names for transition in ("common", "rare")]
    stays = _mean_over_subjects(table["choice"] == previous["action"], table["subject"], kinds).reindex(
        range(len(names))
    )
    return stays.set_axis(pd.Index(names, name="after")).reset_index()


def mean_reward(trials: Trials) -> float:
    """The mean over the answered trials, which serves as the threshold between high and low rewards."""
    return float(_choices_and_rewards(trials).query("action >= 0")["reward"].mean())


def _choices_and_rewards(trials: Trials) -> pd.DataFrame:
    """Each trial's first choice and last reward, subject by subject.

    `action` is what the reward followed. `choice` is what is counted, which differs only in `PredictedTrials`.
    """
    rows, step = trials.transitions.rows, trials.n_stages
    table = pd.DataFrame({name: rows[name][::step].astype(int) for name in ("state", "action", "next_state")})
    table["choice"] = trials.predicted[::step] if isinstance(trials, PredictedTrials) else table["action"]
    subject = trials.session[::step]
    block = np.cumsum(rows["new_block"][::step] | (np.diff(subject, prepend=-1) != 0))
    return table.assign(subject=subject, block=block, reward=rows["reward"][step - 1 :: step])


def _mean_over_subjects(values: pd.Series, subject: pd.Series, by: pd.Series) -> pd.DataFrame:
    each = values.astype(float).groupby([by, subject]).mean().groupby(level=0)
    return pd.DataFrame({"mean": each.mean(), "error": each.sem().fillna(0.0)}).dropna()
