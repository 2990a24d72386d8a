"""Each classic learner against its pseudocode in Sutton and Barto (2018), written out here with dense NumPy arrays."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from worlds import awkward_mdp

import caudate as cd

pytestmark = pytest.mark.interpreted

ALPHA, GAMMA, LAMBDA, BETA = 0.2, 0.9, 0.7, 1.5
TASK = awkward_mdp()
ONE_HOT = np.eye(6)
OVERLAPPING = np.random.default_rng(0).integers(2, size=(6, 4)) * 0.5 + np.eye(6, 4) * 0.25


def run(name, features=None, **params):
    runs = cd.simulate(name, TASK, {"alpha": ALPHA, "gamma": GAMMA} | params, steps=400, features=features, record=True)
    return runs, list(runs.steps.itertuples())


def policy(preferences, state):
    weights = np.exp(BETA * preferences) * TASK.available[state]
    return weights / weights.sum()


def episodes(steps):
    episode = []
    for step in steps:
        episode.append(step)
        if step.ended or step.cut:
            yield episode
            episode = []


@pytest.mark.parametrize(
    ("name", "x"), [("q-learning", None), ("sarsa", None), ("expected-sarsa", None), ("q-learning", OVERLAPPING)]
)
def test_one_step_control(name, x):
    """Sections 6.4 to 6.6, and the semi-gradient form of section 10.1."""
    runs, steps = run(name, x, beta=BETA)
    x = ONE_HOT if x is None else x
    w = np.zeros((x.shape[1], 3))
    for t in steps:
        after = x[t.next_state] @ w
        future = {
            "q-learning": after[TASK.available[t.next_state]].max(),
            "sarsa": after[t.next_action],
            "expected-sarsa": after @ policy(after, t.next_state),
        }[name]
        delta = t.reward + GAMMA * future * (not t.ended) - x[t.state] @ w[:, t.action]
        assert t.prediction_error == pytest.approx(delta, abs=1e-12)
        w[:, t.action] += ALPHA * delta * x[t.state]
    assert any(t.cut for t in steps)
    np.testing.assert_allclose(runs.q[0][TASK.available], (x @ w)[TASK.available], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "trace", "x"),
    [
        ("td-lambda", "accumulating", None),
        ("td-lambda", "replacing", OVERLAPPING),
        ("td-lambda", "true-online", OVERLAPPING),
        ("sarsa-lambda", "replacing", None),
        ("sarsa-lambda", "true-online", None),
    ],
)
def test_traces(name, trace, x):
    """Sections 12.2, 12.5 and 12.7."""
    runs, steps = run(name, x, trace=trace, **{"lambda": LAMBDA})
    x, width = ONE_HOT if x is None else x, 3 if name == "sarsa-lambda" else 1
    w = np.zeros(x.shape[1] * width)

    def vector(state, action):
        return np.outer(x[state], np.eye(width)[action % width]).ravel()

    z, old = np.zeros_like(w), 0.0
    for t in steps:
        here, there = vector(t.state, t.action), vector(t.next_state, t.next_action) * (not t.ended)
        value, next_value = w @ here, w @ there
        delta, z = t.reward + GAMMA * next_value - value, GAMMA * LAMBDA * z
        if trace == "true-online":
            z += (1 - ALPHA * z @ here) * here
            w += ALPHA * (delta + value - old) * z - ALPHA * (value - old) * here
        else:
            z = z + here if trace == "accumulating" else np.where(here != 0, here, z)
            w += ALPHA * delta * z
        z, old = (np.zeros_like(w), 0.0) if t.ended or t.cut else (z, next_value)
    np.testing.assert_allclose(runs.memory["q" if width == 3 else "v"][0].ravel(), w, atol=1e-12)


@pytest.mark.parametrize(("name", "visits"), [("monte-carlo", "first"), ("monte-carlo-control", "every")])
def test_monte_carlo_averages_stored_returns(name, visits):
    """Sections 5.1 and 5.4. An episode that is cut short ends on the current estimate."""
    runs, steps = run(name, alpha=0, visits=visits)
    width = 3 if name == "monte-carlo-control" else 1
    values, returns = np.zeros((6, width)), defaultdict(list)
    for episode in episodes(steps):
        sites, last = [(t.state, t.action % width) for t in episode], episode[-1]
        gain = 0.0 if last.ended else values[last.next_state, last.next_action % width]
        for k in reversed(range(len(episode))):
            gain = episode[k].reward + GAMMA * gain
            if visits == "every" or sites[k] not in sites[:k]:
                returns[sites[k]].append(gain)
        for site, gains in returns.items():
            values[site] = np.mean(gains)
    np.testing.assert_allclose(runs.memory["q" if width == 3 else "v"][0].reshape(6, width), values, atol=1e-12)


def test_actor_critic():
    """Section 13.6, without its factor of gamma to the power of the step."""
    runs, steps = run("actor-critic", beta=BETA, alpha_actor=0.3, **{"lambda": LAMBDA})
    v, h, z_v, z_h = np.zeros(6), np.zeros((6, 3)), np.zeros(6), np.zeros((6, 3))
    for t in steps:
        delta = t.reward + GAMMA * v[t.next_state] * (not t.ended) - v[t.state]
        z_v[t.state] += 1
        z_h[t.state] += np.eye(3)[t.action] - policy(h[t.state], t.state)
        v, h = v + ALPHA * delta * z_v, h + 0.3 * delta * z_h
        z_v, z_h = (z * GAMMA * LAMBDA * (not (t.ended or t.cut)) for z in (z_v, z_h))
    np.testing.assert_allclose(runs.values[0], v, atol=1e-12)
    np.testing.assert_allclose(runs.memory["preference"][0], h, atol=1e-12)


@pytest.mark.slow
def test_the_model_based_learner_solves_the_model_that_it_has_counted():
    runs, steps = run("model-based", alpha=0, beta=BETA, planning=5000)
    state, action, after, reward, ended = np.array(
        [[t.state, t.action, t.next_state, t.reward, t.ended] for t in steps]
    ).T
    share = 1 / runs.steps.groupby(["state", "action"])["step"].transform("size").to_numpy()
    counted = cd.MDP.from_outcomes(state, action, after, share, reward, ended > 0, n_states=6, n_actions=3)
    np.testing.assert_allclose(runs.q[0], cd.solve(counted, GAMMA).q, atol=2e-6)


@pytest.mark.slow
def test_double_q_is_free_of_the_maximisation_bias():
    """Example 6.7: going left leads to ten actions that each pay -0.1 on average, so it is worse than going right."""
    rows = [(0, 0, 1, 1, 0, False), (0, 1, 0, 1, 0, True)]
    rows += [(1, action, 0, 0.5, reward, True) for action in range(10) for reward in (-1.1, 0.9)]
    task = cd.MDP.from_outcomes(*map(np.array, zip(*rows, strict=True)), n_states=2, n_actions=10, start=0)
    single, double = (
        cd.simulate(name, task, {"gamma": 1}, episodes=50, runs=500) for name in ("q-learning", "double-q")
    )
    went_left = [runs.curve["length"][20:].mean() - 1 for runs in (single, double)]
    assert went_left[0] > 0.6
    assert went_left[1] < 0.4


@pytest.mark.slow
def test_planning_shortens_dyna_q_s_early_episodes():
    """Figure 8.2: with 50 planning steps the third episode is nearly the 14 steps of the shortest path."""
    runs = cd.simulate("dyna-q", "dyna-maze", {"gamma": 0.95, "planning": [0, 50]}, episodes=5, runs=30)
    without, with_planning = runs.curve.query("episode == 4")["length"]
    assert 14 <= with_planning < 25
    assert without > 150


@pytest.mark.parametrize("name", ["n-step-td", "n-step-sarsa"])
@pytest.mark.parametrize("n", [1, 3, 20])
def test_n_step_methods(name, n):
    """Sections 7.1 and 7.2."""
    runs, steps = run(name, n=n)
    has_actions = name == "n-step-sarsa"
    values = np.zeros((6, 3) if has_actions else 6)
    for episode in episodes(steps):
        for now, last in enumerate(episode):
            after = 0 if last.ended else values[(last.next_state, last.next_action)[: 1 + has_actions]]
            for tau in range(max(0, now - n + 1), now + 1 if last is episode[-1] else now - n + 2):
                rewards = [t.reward for t in episode[tau : now + 1]]
                target = rewards @ GAMMA ** np.arange(len(rewards)) + GAMMA ** len(rewards) * after
                index = (episode[tau].state, episode[tau].action)[: 1 + has_actions]
                values[index] += ALPHA * (target - values[index])
    finished = cd.simulate(name, TASK, {"alpha": ALPHA, "gamma": GAMMA, "n": n}, episodes=int(runs.runs["episodes"][0]))
    np.testing.assert_allclose(finished.memory["q" if has_actions else "v"][0], values, atol=1e-12)


def test_ucb_takes_the_highest_bound_and_tries_every_arm_first():
    """Equation 2.10, over the sample averages of section 2.4."""
    runs = cd.simulate("ucb", "bandit-testbed", {"c": 1.5}, steps=200, record=True)
    assert sorted(runs.steps["action"][:10]) == list(range(10))
    for t in runs.steps[10:].itertuples():
        before = runs.steps[: t.step].groupby("action")["reward"]
        assert t.action == (before.mean() + 1.5 * np.sqrt(np.log(t.step + 1) / before.size())).idxmax()
    np.testing.assert_allclose(runs.q[0, 0], runs.steps.groupby("action")["reward"].mean())


@pytest.mark.parametrize("baseline", [0, 1])
def test_the_gradient_bandit(baseline):
    """Equation 2.12."""
    runs = cd.simulate("gradient-bandit", "bandit-testbed", {"baseline": baseline}, steps=100, record=True)
    h = np.zeros(10)
    for t, mean in zip(runs.steps.itertuples(), runs.steps["reward"].expanding().mean(), strict=True):
        h += 0.1 * (t.reward - baseline * mean) * (np.eye(10)[t.action] - np.exp(h) / np.exp(h).sum())
    np.testing.assert_allclose(runs.memory["h"][0, 0], h, atol=1e-12)


@pytest.mark.parametrize("sampling", ["ordinary", "weighted"])
@pytest.mark.parametrize("visits", ["first", "every"])
def test_importance_sampling(sampling, visits):
    """Equations 5.5 and 5.6. A truncated return ends in the value of the state that was reached."""
    target = np.random.default_rng(1).random((6, 3)) * TASK.available * [1, 1, 0] + TASK.available * [0.1, 0.1, 0]
    target /= target.sum(1, keepdims=True)
    behaviour = 0.4 * target + 0.6 * TASK.available / TASK.available.sum(1, keepdims=True)
    params = {"gamma": GAMMA, "epsilon": 0.6, "sampling": sampling, "visits": visits}
    runs = cd.simulate("off-policy-monte-carlo", TASK, params, policy=target, episodes=150, record=True)
    total, count, values = np.zeros((3, 6))
    for episode in episodes(runs.steps.itertuples()):
        ratio, value = 1.0, 0 if episode[-1].ended else values[episode[-1].next_state]
        for k, t in reversed(list(enumerate(episode))):
            ratio, value = ratio * target[t.state, t.action] / behaviour[t.state, t.action], t.reward + GAMMA * value
            if visits == "every" or t.state not in [earlier.state for earlier in episode[:k]]:
                total[t.state] += ratio * value
                count[t.state] += ratio if sampling == "weighted" else 1
        values = total / np.where(count > 0, count, 1)
    assert (runs.steps["action"] == 2).any()
    np.testing.assert_allclose(runs.values[0], values, atol=1e-10)


def test_off_policy_monte_carlo_control():
    """Section 5.7, with the greedy policy held fixed through each episode, and its ties shared."""
    params = {"gamma": GAMMA, "epsilon": 0.3, "visits": "every"}
    runs = cd.simulate("off-policy-monte-carlo-control", TASK, params, episodes=150, record=True)
    total, weight, q = np.zeros((3, 6, 3))
    for episode in episodes(runs.steps.itertuples()):
        offered = np.where(TASK.available, q, -np.inf)
        target = (offered == offered.max(1, keepdims=True)) / (offered == offered.max(1, keepdims=True)).sum(1)[:, None]
        behaviour = 0.7 * target + 0.3 / TASK.available.sum(1, keepdims=True)
        ratio, value = 1.0, 0 if episode[-1].ended else offered[episode[-1].next_state].max()
        for t in reversed(episode):
            value = t.reward + GAMMA * value
            total[t.state, t.action] += ratio * value
            weight[t.state, t.action] += ratio
            ratio *= target[t.state, t.action] / behaviour[t.state, t.action]
        q = np.round(total / np.where(weight > 0, weight, 1), 13)
    np.testing.assert_allclose(runs.memory["q"][0], q, atol=1e-10)


def test_off_policy_monte_carlo_control_finds_the_optimal_values_under_a_time_limit():
    """Both actions stay put and one pays 1, so Q* is the reward plus γ / (1 − γ)."""
    task = cd.MDP.from_arrays(np.ones((1, 2, 1)), [[0, 1]], time_limit=2)
    params = {"gamma": 0.5, "alpha": 0.2}
    runs = cd.simulate("off-policy-monte-carlo-control", task, params, policy="random", episodes=600, runs=1)
    np.testing.assert_allclose(runs.q[0, 0], [1, 2], atol=1e-6)


@pytest.mark.parametrize("name", ["monte-carlo", "off-policy-monte-carlo"])
@pytest.mark.parametrize("suffix", ["", "-control"])
def test_monte_carlo_needs_episodes_that_are_over(name, suffix):
    """One action that pays 1 for ever is worth 1 / (1 − γ)."""
    endless, limited = (cd.MDP.from_arrays([[[1.0]]], [[1]], time_limit=limit) for limit in (None, 40))
    with pytest.raises(cd.InputError, match=r"never end.*time_limit"):
        cd.simulate(name + suffix, endless, steps=80)
    assert cd.simulate(name + suffix, limited, {"gamma": 0.5}, steps=80, runs=1).values[0, 0] == pytest.approx(2)


def test_differential_sarsa():
    """Section 10.3."""
    runs = cd.simulate("differential-sarsa", "access-control", {"alpha_average": 0.05}, steps=400, record=True)
    q, average = np.zeros((44, 2)), 0.0
    for t in runs.steps.itertuples():
        delta = t.reward - average + q[t.next_state, t.next_action] - q[t.state, t.action]
        average += 0.05 * delta
        q[t.state, t.action] += 0.1 * delta
        assert t.average_reward == pytest.approx(average, abs=1e-12)
    np.testing.assert_allclose(runs.memory["q"][0], q, atol=1e-12)


def test_prioritised_sweeping():
    """Section 8.4, with a dictionary for the queue. Outcomes are random, so the predecessors keep changing."""
    rng = np.random.default_rng(3)
    task = cd.MDP.from_arrays(rng.dirichlet(np.full(9, 0.3), (9, 3)), rng.normal(size=(9, 3, 9)))
    params = {"alpha": 0.5, "gamma": GAMMA, "planning": 4, "threshold": 0.05, "epsilon": 0.5}
    runs = cd.simulate("prioritised-sweeping", task, params, steps=400, record=True)
    q, model, queue = np.zeros((9, 3)), {}, {}

    def error(pair):
        return model[pair][0] + GAMMA * q[model[pair][1]].max() - q[pair]

    def consider(pair):
        if abs(error(pair)) > 0.05:
            queue[pair] = max(queue.get(pair, 0), abs(error(pair)))

    for t in runs.steps.itertuples():
        model[t.state, t.action] = t.reward, t.next_state
        consider((t.state, t.action))
        updates = 0
        while queue and updates < 4:
            del queue[pair := max(queue, key=queue.get)]
            q[pair] += 0.5 * error(pair)
            updates += 1
            for other in [other for other, (_, destination) in model.items() if destination == pair[0]]:
                consider(other)
        assert t.updates == updates
    np.testing.assert_allclose(runs.q[0], q, atol=1e-12)


def test_dyna_q_plus_plans_with_a_bonus_for_the_time_since_an_action_was_taken():
    """Section 8.3. With no reward, γ = 0 and α = 1, each value is its bonus κ √τ, even for untaken actions."""
    task = cd.MDP.from_arrays(np.ones((2, 3, 2)) / 2, np.zeros((2, 3)))
    params = {"alpha": 1, "gamma": 0, "kappa": 0.5, "planning": 200}
    runs = cd.simulate("dyna-q-plus", task, params, policy=[0, 1], steps=30, record=True)
    last = np.zeros((2, 3))
    last[runs.steps["state"], runs.steps["action"]] = runs.steps["step"] + 1
    np.testing.assert_allclose(runs.q[0], 0.5 * np.sqrt(30 - last))


def test_under_softmax_ucb_counts_an_untried_action_as_half_a_try():
    steps = pd.DataFrame({"state": 0, "action": [0, 0], "reward": 1.0, "next_state": 0, "ended": True})
    rows = cd.replay("ucb", steps, {"c": 1, "beta": 1}, task="bandit")
    tried, untried = 1 + np.sqrt(np.log(2)), np.sqrt(2 * np.log(2))
    assert rows["log_likelihood"].sum() == pytest.approx(np.log(0.5) + tried - np.logaddexp(tried, untried))
