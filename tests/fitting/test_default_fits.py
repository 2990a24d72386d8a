"""A fit with default settings is right, whatever the group's size and the rewards' coding."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from studies import delta_log_likelihood, delta_study

import caudate as cd
from caudate.fitting.parameters.formula import parameter_options, parse_formula
from caudate.fitting.parameters.priors import link


class Own(cd.Learner):
    rate = cd.Parameter(0.3, 0, 1)
    worth = cd.Memory("state", "action")
    tries = cd.Memory("state", "action")

    def choose(self, state, action):
        return self.worth[state, action]

    def error(self, t):
        return t.reward - self.worth[t.state, t.action]

    def update(self, t, delta):
        self.worth[t.state, t.action] += self.rate * delta
        self.tries[t.state, t.action] += 1


@pytest.fixture(scope="module")
def study():
    return delta_study(np.linspace(0.2, 0.7, 6), 4.0)


def likelihood(model, rows, **options):
    return parse_formula(model, parameter_options(**options)).likelihood(cd.read_trials(rows))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["eb", "nuts"])
def test_weak_learners_get_regressors_that_their_posteriors_support(method):
    """A small alpha with a large beta fits as well as the reverse, and the mean of the two fits far worse."""
    if method == "nuts":
        pytest.importorskip("nutpie", reason="nutpie comes with the bayes extra")
    rng = np.random.default_rng(1)
    alpha, beta = rng.beta(0.6, 0.9, 40), rng.gamma(2, 2.5, 40)
    rows = delta_study(alpha, beta)
    options = {"chains": 2, "draws": 200} if method == "nuts" else {}
    fit = cd.fit("delta", rows, method, priors={"correlation": "none"}, workers=1, **options)
    found, chance = fit.subjects, 160 * np.log(0.5)
    at_means = [delta_log_likelihood(own, *found.loc[k, ["alpha", "beta"]]) for k, own in rows.groupby("subject")]
    assert (found["log_likelihood"] - at_means).max() > 3
    assert found["log_likelihood"].min() > chance - 3
    np.testing.assert_allclose(fit.trials.groupby("subject")["log_likelihood"].sum(), found["log_likelihood"])
    replays = [cd.replay("delta", rows, {"alpha": each[:, 0], "beta": each[:, 1]}) for each in fit.estimates.draws]
    for column in ("chosen_value", "prediction_error", "choice_probability"):
        np.testing.assert_allclose(fit.trials[column], np.mean([each[column] for each in replays], axis=0), atol=1e-12)


def test_a_small_groups_posterior_agrees_with_quadrature():
    """With one free parameter, the population's mean and SD and each subject can all be integrated on grids."""
    rows = delta_study(np.array([0.3, 0.35, 0.4, 0.4, 0.45, 0.6]), 4.0, 60)
    fit = cd.fit("delta(beta=4)", rows)
    latent, mean, sd = np.linspace(-5, 5, 801), np.linspace(-3, 3, 121), np.arange(0.0125, 3, 0.025)
    own = np.exp([delta_log_likelihood(each, link(latent)[0], 4.0) for _, each in rows.groupby("subject")])
    normal = special.softmax(-0.5 * ((latent - mean[:, None, None]) / sd[:, None]) ** 2, axis=2)
    evidences = normal @ own.T
    joint = evidences.prod(axis=2) * np.outer(link(mean)[1], stats.halfnorm.pdf(sd)) * 0.05 * 0.025
    assert fit.subjects["log_evidence"].sum() == pytest.approx(np.log(joint.sum()), abs=0.15)
    group, joint = fit.group.set_index("statistic"), joint / joint.sum()
    for name, grid, weights in (("latent mean", mean, joint.sum(axis=1)), ("latent sd", sd, joint.sum(axis=0))):
        ends = np.interp([0.05, 0.95], weights.cumsum() - weights / 2, grid)
        np.testing.assert_allclose(group.loc[name, ["low", "high"]].to_numpy(float), ends, atol=0.1 * np.ptp(ends))
    posterior = own[5] * np.einsum("ms,msl->l", joint / evidences[..., 5], normal)
    ends = np.interp([0.05, 0.95], posterior.cumsum(), link(latent)[0])
    np.testing.assert_allclose(fit.subjects.loc[5, ["alpha_low", "alpha_high"]].to_numpy(float), ends, atol=0.03)


@pytest.mark.parametrize(("low", "high"), [(100, 101), (1, 2), (40, 60)])
def test_two_offset_rewards_give_the_fit_of_0_and_1(study, low, high):
    plain, offset = (
        cd.fit("delta", study.assign(reward=r), "map") for r in (study["reward"], low + (high - low) * study["reward"])
    )
    np.testing.assert_allclose(offset.subjects["alpha"], plain.subjects["alpha"], atol=1e-5)
    assert f"Set to suit rewards of {low} to {high}: initial = {low}" in offset.summary()
    assert "Set to suit" not in plain.summary()


def test_a_given_starting_value_is_kept_and_a_free_one_ranges_around_the_rewards(study):
    rows = study.assign(reward=1000 + study["reward"])
    assert cd.fit("delta(initial=0)", rows, "ml").space.fixed["initial"] == 0
    assert cd.fit("delta+initial", rows, "ml").settings["bounds"]["initial"] == [990, 1010]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "task"), [(Own, "reversal-bandit"), ("two-step", "two-step"), ("go-no-go", "go-no-go")]
)
def test_other_learners_follow_offset_rewards_too(model, task):
    simulated = "delta" if model is Own else model
    trials = cd.read_trials(cd.simulate(simulated, task, episodes=80, runs=2, record=True))
    plain = cd.fit(model, trials, "map", workers=1)
    trials = copy.deepcopy(trials)
    vars(trials).pop("reward_range")  # It was cached.
    trials.transitions.rows["reward"] += 100 * trials.transitions.rows["ended"]
    offset = cd.fit(model, trials, "map", workers=1)
    np.testing.assert_allclose(offset.estimates.points, plain.estimates.points, atol=1e-4)
    np.testing.assert_allclose(offset.trials["prediction_error"], plain.trials["prediction_error"], atol=1e-3)


@pytest.mark.parametrize(
    ("model", "rewards", "defaults"),
    [
        ("orl", [100, 50, 50, -1150, 100, 0], {}),
        ("orl", [1, 0.5, 0.5, -11.5, 1, 0], {"scale": 1}),
        ("kalman", [30, 40, 50, 60, 90], {"initial": 50, "centre": 50}),
        ("gain-loss", [-5, -4], {"initial": -4}),
        ("q-learning", [1, 2], {"initial": 1}),
        ("opal", [100, 101], {"initial": 100.5}),
        ("rlwm", [0, 100], {"beta": 0.25}),
        ("rlwm", [-1, 1], {}),
        ("rlwm", [1, 2], {"neutral": 1}),
        ("delta", [-1, 1], {}),
    ],
)
def test_defaults_follow_the_rewards(model, rewards, defaults):
    rows = pd.DataFrame({"choice": np.arange(len(rewards)) % 2, "reward": rewards})
    assert likelihood(model, rows).defaults == defaults


def test_the_kalman_filters_initial_value_is_fixed_until_it_is_named(study):
    assert not likelihood("kalman", study).parameters["initial"].free


@pytest.fixture(scope="module")
def cues(study):
    cue = np.random.default_rng(0).integers(4, size=len(study))
    return study.assign(cue=cue, valence=np.where(cue < 2, "win", "lose"), reward=study["reward"] - (cue >= 2))


@pytest.mark.interpreted
def test_each_cue_starts_at_its_own_value_in_a_replay(cues):
    rows = cues[:160]
    first = cd.replay("delta", rows, {"initial": 0.1 * rows["cue"]}).groupby("cue").first()
    np.testing.assert_allclose(first["chosen_value"], [0, 0.1, 0.2, 0.3])


@pytest.mark.slow
def test_each_cue_starts_at_its_own_level_of_a_split(cues):
    fit = cd.fit("delta", cues, "map", split={"initial": "valence"}, workers=1)
    for (subject, _), first in fit.trials.groupby(["subject", "cue"]).first().iterrows():
        assert first["chosen_value"] == pytest.approx(fit.subjects.loc[subject, f"initial[{first['valence']}]"])
    assert fit.trials["log_likelihood"].sum() == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize(
    ("model", "split", "message"),
    [
        ("delta", {"alpha": "pupil"}, "960 values would each need an estimate"),
        ("delta", {"alpha": "subject"}, "own estimate already"),
        ("delta", {"alpha": "site"}, "is x on every trial"),
        ("delta", {"beta": "reward"}, "from its own outcome"),
        ("delta", {"stickiness": "choice"}, "from its own outcome"),
        ("delta", {"initial": "half"}, "block='half'"),
        ("kalman", {"initial_sd": "valence"}, "after learning has started"),
    ],
)
def test_a_split_that_cannot_be_meant_is_refused(cues, model, split, message):
    with pytest.raises(cd.InputError, match=message):
        cd.fit(model, cues.assign(pupil=np.linspace(0, 1, len(cues)), site="x"), split=split)


@pytest.mark.parametrize(
    ("recode", "message"),
    [
        (lambda rows: rows.groupby("subject")["reward"].cumsum(), "running total"),
        (lambda rows: (0.2 * rows["reward"] - 0.1).groupby(rows["subject"]).cumsum(), "running total"),
        (lambda rows: rows["reward"] * np.where(rows["subject"] == 4, 100, 1), "in one unit"),
        (lambda rows: 1, "every reward is 1"),
    ],
)
def test_rewards_that_cannot_be_meant_are_refused(study, recode, message):
    with pytest.raises(cd.InputError, match=message):
        cd.fit("delta", study.assign(reward=recode))


def test_one_mistyped_reward_does_not_set_the_ranges(study):
    assert likelihood("delta", study.assign(reward=study["reward"].where(study.index != 7, 100))).reward_scale == 1


def test_a_default_range_is_widened_for_a_group_that_lies_beyond_it():
    rows = delta_study(np.linspace(0.03, 0.08, 12), 40.0)
    beta = cd.fit("delta", rows).group.query("parameter == 'beta' and statistic == 'mean'").iloc[0]
    assert 20 < beta["low"] < 40 < beta["high"]
    assert cd.fit("delta", rows, bounds={"beta": (0, 20)}).settings["bounds"]["beta"] == [0, 20]


def test_a_prior_outside_the_default_range_is_refused(study):
    with pytest.raises(cd.InputError, match=r"outside the range of beta, which is 0 to 0\.2"):
        cd.fit("delta", study.assign(reward=100 * study["reward"]), priors={"beta": "gamma(4.82, 0.88)"})
    assert cd.fit("delta", study, "map", priors={"beta": "normal(0, 1000)"}).settings["bounds"]["beta"] == [0, 20]


def test_a_replay_asks_for_what_would_make_it_differ_from_the_fit(study):
    with pytest.raises(cd.InputError, match="give initial in params=; its default is 0, and a fit uses 100"):
        cd.replay("delta", study.assign(reward=100 + study["reward"]), {"alpha": 0.3})
    with pytest.raises(cd.InputError, match="give scale in params="):
        cd.simulate_trials("orl", study)
    with pytest.raises(cd.InputError, match="names or their positions"):
        cd.replay("delta", study.assign(subject=5 - study["subject"]), pd.DataFrame({"alpha": np.linspace(0, 1, 6)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": 10**12}, "GB of memory"),
        ({"truth": {"beta": "normal(50, 2)"}}, "outside the range of beta"),
        ({"split": {"alpha": "reward"}}, "split by 'reward', which would change"),
    ],
)
def test_a_recovery_that_would_mislead_or_not_fit_is_refused(study, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.recover("delta", study, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("sd", "is_normal"), [(0.12, True), (0.0, False)])
def test_a_large_group_takes_laplaces_approximation_only_where_it_is_the_posterior(sd, is_normal, monkeypatch):
    """Importance sampling is the reference. An SD near 0 has a skewed posterior, however many subjects there are."""
    trials = cd.read_trials(delta_study(np.random.default_rng(0).normal(0.45, sd, 450).clip(0.05, 0.95), 4.0))
    found = cd.fit("delta(beta=4)", trials)
    monkeypatch.setattr("caudate.fitting.estimators.population_draws._MAX_LOG_RATIO_SD", 0.0)
    sampled = cd.fit("delta(beta=4)", trials)
    assert found.group.equals(sampled.group) != is_normal
    for column in ("estimate", "low", "high"):
        assert (np.abs(found.group[column] - sampled.group[column]) < 0.35 * sampled.group["se"]).all()
    assert found.subjects["log_evidence"].sum() == pytest.approx(sampled.subjects["log_evidence"].sum(), abs=0.1)


@pytest.mark.slow
def test_the_kernel_without_gradients_gives_the_same_log_likelihoods(monkeypatch):
    trials = cd.read_trials(delta_study(np.linspace(0.2, 0.7, 4), 4.0))
    fit = cd.fit("gain-loss+lapse+stickiness", trials, "ml")
    monkeypatch.setattr("caudate.fitting.likelihoods.choices._WORK_FOR_SECOND_KERNEL", 0)
    with_gradient, alone = (
        function(fit.space.fixed, fit.space.free_parameters)(np.arange(4), fit.estimates.points)
        for function in (fit.likelihood.function, fit.likelihood.value_function)
    )
    assert alone.shape == (4, 1)
    np.testing.assert_allclose(alone[:, 0], with_gradient[:, 0], rtol=1e-13)
