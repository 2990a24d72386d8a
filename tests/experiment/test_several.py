"""Several learners side by side, and the measures that compare them."""

import numpy as np
import pandas as pd
import pytest

import caudate as cd

pytestmark = pytest.mark.interpreted


def test_each_learner_runs_as_it_would_alone():
    learners = ["ucb(c=1, 2, epsilon=0)", "sample-average", "gradient-bandit"]
    several = cd.simulate(learners, "bandit", {"epsilon": 0.3, "alpha": 0.5}, steps=30, runs=3, seed=2)
    own = {"ucb(epsilon=0)": {"c": [1, 2]}, "sample-average": {"epsilon": 0.3}, "gradient-bandit": {"alpha": 0.5}}
    for label, params in own.items():
        alone = cd.simulate(label, "bandit", params, steps=30, runs=3, seed=2)
        pd.testing.assert_frame_equal(several[label].curve, alone.curve)
    assert several.runs.groupby("learner", sort=False).size().to_dict() == dict(zip(own, (6, 3, 3), strict=True))
    assert list(several.curve)[:3] == ["learner", "c", "step"]


@pytest.mark.parametrize(
    ("learners", "params", "complaint"),
    [
        (["sarsa", "sarsa"], {}, "asked for twice"),
        (["sarsa", "dyna-q"], {"planing": 3}, "unknown parameter"),
        (["sarsa(alpha)", "dyna-q"], {}, "NAME=VALUE"),
        (["dyna-q", "sarsa(alpha=0.5"], {}, "not closed"),
        ([], {}, "must not be empty"),
    ],
)
def test_refusals(learners, params, complaint):
    with pytest.raises(cd.InputError, match=complaint):
        cd.simulate(learners, "t-maze", params)


def test_the_share_of_optimal_actions_follows_a_reversal():
    runs = cd.simulate("delta", "reversal-bandit", steps=80, runs=5, record=True)
    is_best = runs.steps["action"] == runs.steps["step"] // 40
    np.testing.assert_allclose(runs.curve["optimal"], is_best.groupby(runs.steps["step"]).mean())
    assert "optimal" not in cd.simulate("q-learning", "t-maze", steps=10).curve


def test_the_curve_and_the_summary_count_every_step_equally():
    runs = cd.simulate("q-learning", "t-maze", {"epsilon": 1}, episodes=20, runs=6, record=True)
    size = runs.steps["prediction_error"].abs()
    np.testing.assert_allclose(runs.curve["surprise"], size.groupby(runs.steps["episode"]).mean())
    assert f"{size[runs.steps['episode'] >= 18].mean():.4g} ±" in runs.summary()

    # The variance of a ratio estimator (Cochran 1977, chapter 6), with t(0.975, 5) from tables.
    first = size[runs.steps["episode"] == 0].groupby(runs.steps["run"]).agg(["sum", "size"])
    residuals = first["sum"] - runs.curve["surprise"][0] * first["size"]
    margin = runs.curve["surprise_high"][0] - runs.curve["surprise"][0]
    assert margin == pytest.approx(2.5706 * residuals.sem() / first["size"].mean(), rel=1e-4)


def test_totals_accumulate():
    runs = cd.simulate("q-learning", "t-maze", steps=50, runs=3, record=True)
    so_far = runs.steps.groupby("run")[["reward", "ended"]].cumsum().groupby(runs.steps["step"]).mean()
    np.testing.assert_allclose(runs.cumulative[["total_reward", "total_episodes"]], so_far)
