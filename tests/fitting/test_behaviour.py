"""Learning curves and stay probabilities."""

import numpy as np
import pandas as pd
import pytest

import caudate as cd
from caudate.fitting.behaviour import learning_curves, stay_probabilities
from caudate.report.drawing.behaviour import behaviour_plots


@pytest.mark.slow
@pytest.mark.parametrize("w", [0.0, 1.0])
def test_stay_probabilities_on_a_design_are_those_on_the_task(w):
    """Daw et al. (2011), figure 2: the transition matters to a model-based learner alone."""
    params = {"w": w, "alpha": 0.7, "beta": 6, "lambda": 1}
    real = cd.read_trials(cd.simulate("two-step", "two-step", params, episodes=200, runs=100, record=True))
    others = cd.read_trials(cd.simulate("two-step", "two-step", episodes=200, runs=100, seed=1, record=True))
    made = cd.simulate_trials("two-step", others, params)
    stays = stay_probabilities(real, 0.5)["mean"]
    assert stays[0] - stays[1] - stays[2] + stays[3] == pytest.approx(0.55 * w, abs=0.15)
    np.testing.assert_allclose(stay_probabilities(made, 0.5)["mean"], stays, atol=0.04)
    assert cd.read_trials(made.rows).transitions.rows.tolist() == made.transitions.rows.tolist()


def test_behaviour_counted_by_hand():
    rows = pd.DataFrame({"subject": list("aaabbb"), "choice": [1, 1, 2, 2, 1, 1], "reward": [1, 0, 1, 0, 1, 1]})
    trials = cd.read_trials(rows)
    curves = learning_curves(trials).set_index(["measure", "trial"])["mean"]
    assert (curves["reward"].tolist(), curves["option 2"].tolist()) == ([0.5, 0.5, 1], [0.5, 0, 0.5])
    assert stay_probabilities(trials, 0.5)["mean"].tolist() == [1, 0]
    curve, stays = (plot.figure() for plot in behaviour_plots(trials, [trials]))
    assert [axes.get_title("left") for axes in curve.axes] == ["Mean reward", "Option 2"]
    assert stays.axes[0].lines[0].get_ydata().tolist() == [1, 0]
