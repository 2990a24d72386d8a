"""Fitting, comparing and recovering models, on choices that are simulated here."""

from pathlib import Path
from typing import Any

import numpy as np

from caudate.core.export import write_csv
from caudate.experiment.simulation.api import simulate
from caudate.report.tour.narration import Tour

_SUBJECTS, _TRIALS, _STICKINESS = 24, 200, 0.6


def section(tour: Tour) -> None:
    tour.heading("Fitting a learner to choices")
    alphas = _write_study(Path("study.csv"))
    tour.say(f"""
        Given somebody's choices, which learning rate makes them most probable? These data are simulated, so that the
        answer is known: `study.csv` holds {_SUBJECTS} delta-rule learners, each with a rate of its own and all with a
        habit of repeating their last choice, on {_TRIALS} trials of a task whose better option keeps changing.
        For a real study, `caudate data reiter2017` downloads one.""")
    tour.attach(Path("study.csv"))
    fit = tour.run("caudate fit delta+stickiness study.csv", out="fit")
    tour.show(fit, "estimates")
    found = fit.subjects
    covered = ((found["alpha_low"] <= alphas) & (alphas <= found["alpha_high"])).sum()
    tour.say(f"""
        The estimated rates correlate with the true ones at {np.corrcoef(found["alpha"], alphas)[0, 1]:.2f}, and
        {covered} of the {_SUBJECTS} intervals contain the true value. Every row of the file comes back with its
        prediction error, ready to set against a recording of the brain.""")
    columns = ["subject", "trial", "choice", "reward", "chosen_value", "choice_probability", "prediction_error"]
    tour.table(fit.trials[columns].head(6), "The first rows of trials.csv")

    tour.heading("Which model made the data?")
    compared = tour.run("caudate compare delta,delta+stickiness study.csv --held-out 0", out="comparison")
    tour.show(compared, "models")
    tour.say(f"""
        The marginal likelihood, which penalises every parameter, favours {compared.best}. {_on_bic(compared)} Before
        running a study, `caudate recover` shows in the same way whether its design can tell parameters and models
        apart.""")


def _on_bic(compared: Any) -> str:
    by_bic = compared.models["model"][compared.models["bic"].idxmin()]
    if by_bic == compared.best:
        return "So does BIC."
    return f"""BIC prefers {by_bic}. It charges every subject in full for each parameter, as if nothing were shared
        between subjects, and so misses a modest effect that they all have."""


def _write_study(path: Path) -> np.ndarray:
    """Write simulated choices to `path`, and return the true learning rates."""
    rng = np.random.default_rng(0)
    alphas, betas = rng.beta(3, 4, _SUBJECTS), rng.gamma(8, 0.6, _SUBJECTS)
    params = {"alpha": alphas, "beta": betas, "stickiness": _STICKINESS}
    steps = simulate("delta", "reversal-bandit", params, episodes=_TRIALS, cohort=True, record=True).steps
    names = {"run": "subject", "episode": "trial", "action": "choice", "reward": "reward"}
    write_csv(steps[list(names)].rename(columns=names), path)
    return alphas
