"""The examples of Sutton and Barto (2018), against the book's values and against plain programs of their rules."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

import caudate as cd

SOFT_13 = {"hand": 13, "usable_ace": True, "dealer": 2}


def test_car_rental_runs_from_421_to_637():
    """The range of example 4.2's values with Poisson returns; and one row, summed over each day's events."""
    task = cd.load_task("car-rental")
    values = cd.solve(task, 0.9).values
    assert (values.min().round(1), values.max().round(1)) == (421.4, 637.0)
    state, action, counts = task.state_names.index("19 and 3"), task.action_names.index("2"), np.arange(60)
    means, evenings = [], []
    for cars, requests, returns in ((17, 3, 3), (5, 4, 2)):
        chance = np.outer(stats.poisson.pmf(counts, requests), stats.poisson.pmf(counts, returns))
        means.append(chance.sum(1) @ np.minimum(counts, cars))
        evenings.append(np.bincount(np.minimum((cars - counts).clip(0)[:, None] + counts, 20).ravel(), chance.ravel()))
    q = 10 * sum(means) - 4 + 0.9 * np.outer(*evenings).ravel() @ values
    assert cd.solve(task, 0.9).q[state, action] == pytest.approx(q, abs=1e-5)


def test_the_gambler_does_as_well_as_bold_play():
    """Staking all that is of use wins with p², p and p + (1 - p) p. With a fair coin, capital is a martingale."""
    np.testing.assert_allclose(cd.solve("gambler", 1).values[[25, 50, 75]], [0.16, 0.4, 0.64], atol=1e-9)
    np.testing.assert_allclose(cd.solve(cd.load_task("gambler", heads=0.5, goal=9), 1).values[:9], np.arange(9) / 9)


@pytest.mark.parametrize(("settings", "steps"), [({}, 15), ({"diagonals": True}, 7)])
def test_the_way_through_the_wind(settings, steps):
    """Example 6.5, and exercise 6.9."""
    assert cd.solve(cd.load_task("windy-gridworld", **settings), 1).start_value == -steps


def test_gusts_blow_only_where_there_is_wind():
    task = cd.load_task("windy-gridworld", gusts=True)

    def reached(cell):
        first, stop = task.outcomes.row_start[4 * list(task.state_names).index(cell) + 1 :][:2]
        return {task.state_names[state] for state in task.outcomes.next_state[first:stop]}

    assert (reached("r4c1"), reached("r4c6")) == ({"r4c2"}, {"r1c7", "r2c7", "r3c7"})


def test_a_soft_13_against_a_2_is_worth_the_books_value():
    """The book's -0.27726 is the mean of 100 million games, and so has a standard error of 0.0001."""
    exact = cd.evaluate(cd.load_task("blackjack", **SOFT_13), "stick-on-20", 1)
    assert exact.start_value == pytest.approx(-0.27726, abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["ordinary", "weighted"])
def test_importance_sampling_finds_that_value(sampling):
    task, params = cd.load_task("blackjack", **SOFT_13), {"gamma": 1, "sampling": sampling}
    runs = cd.simulate("off-policy-monte-carlo", task, params, policy="stick-on-20", episodes=200_000, runs=100)
    estimates = runs.values @ task.start
    assert stats.sem(estimates) < 0.001
    assert estimates.mean() == pytest.approx(-0.27726, abs=3.5 * stats.sem(estimates))


def test_the_best_blackjack_policy_is_figure_5_2s():
    best = cd.solve("blackjack", 1)
    lowest_to_stick = 12 + best.task.layout.grid(best.policy).argmin(axis=1)
    assert lowest_to_stick.tolist() == [[17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]]


@pytest.mark.slow
def test_blackjack_pays_what_gymnasiums_does():
    exact = cd.evaluate("blackjack", "stick-on-18", 1).start_value
    env, rewards = gymnasium.make("Blackjack-v1", sab=True).unwrapped, []
    env.reset(seed=0)
    for _ in range(40_000):
        (total, *_), ended = env.reset()[0], False
        while not ended:
            (total, *_), reward, ended, *_ = env.step(int(total < 18))
        rewards.append(reward)
    assert np.mean(rewards) == pytest.approx(exact, abs=3.5 * stats.sem(rewards))


def test_a_hand_with_no_choice_is_refused():
    with pytest.raises(cd.InputError, match="from 12 to 21"):
        cd.load_task("blackjack", hand=9)


@pytest.mark.slow
def test_q_learning_goes_left_and_double_q_does_not():
    """Figure 6.5: Q-learning's share peaks above 90%, and is still about 5% above the floor of 5% at the end."""
    runs = cd.simulate(["q-learning", "double-q"], "maximisation-bias", {"gamma": 1}, episodes=300, runs=2000)
    single, double = (1 - each.curve["optimal"] for each in runs.by_learner.values())
    assert single.max() > 0.9
    assert single.tail(10).mean() == pytest.approx(0.11, abs=0.02)
    assert double.max() < 0.55
    assert double.tail(10).mean() == pytest.approx(0.065, abs=0.015)


@pytest.mark.interpreted
@pytest.mark.parametrize(("name", "before", "after"), [("blocking-maze", 10, 16), ("shortcut-maze", 16, 10)])
def test_the_barrier_moves(name, before, after):
    """Figures 8.4 and 8.5, with the steps of the shortest ways counted on them."""
    for change, steps in ((10**6, before), (0, after)):
        task = cd.load_task(name, change=change)
        tables = np.eye(54)[task.destinations[int(change == 0)]]
        assert cd.solve(cd.MDP.from_arrays(tables, -np.ones((54, 4)), terminal=[8]), 1).values[48] == -steps
        log = cd.simulate("td-0", task, steps=2000, record=True).steps
        np.testing.assert_array_equal(log["next_state"], tables[log["state"], log["action"]].argmax(1))


@pytest.mark.slow
def test_only_dyna_q_plus_finds_the_shortcut():
    """Figure 8.5. The long way of 16 steps cannot pay more than 1/16 a step."""
    params = {"gamma": 0.95, "alpha": 1, "planning": 50}
    runs = cd.simulate(["dyna-q", "dyna-q-plus"], "shortcut-maze", params, steps=6000, runs=20).runs
    plain, plus = runs.groupby("learner")["final_reward"].median()
    assert plain < 1 / 16 < plus


def test_servers_become_free_independently():
    """Example 10.2: after an acceptance with 3 free, 8 are busy."""
    task = cd.load_task("access-control")
    first, stop = task.outcomes.row_start[2 * task.state_names.index("priority 4 with 3 free") + 1 :][:2]
    chances = np.bincount(task.outcomes.next_state[first:stop], task.outcomes.probability[first:stop]).reshape(4, 11)
    np.testing.assert_allclose(chances, np.tile(stats.binom.pmf(np.arange(11) - 2, 8, 0.06) / 4, (4, 1)), atol=1e-15)
    assert set(task.outcomes.reward[first:stop]) == {4}


def test_a_finer_dyna_maze_has_one_start():
    task = cd.load_task("dyna-maze", scale=3)
    assert (task.n_states, task.start.max()) == (47 * 9, 1)
