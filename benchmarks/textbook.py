"""Five of Sutton and Barto's figures beside plain NumPy scripts, and the whole textbook tour.

The scripts loop over runs and steps, as a student's would. They make a twentieth of the book's runs, but at least 10,
and their time is scaled up. Neither side draws.
"""

import numpy as np
import timing

import caudate as cd

SHARE = 20
EPSILONS, LENGTHS, RATES = [0, 0.01, 0.1], [2**k for k in range(10)], np.linspace(0, 1, 11)
STEP_SIZES, PLANNING = [0.1, 0.4], [0, 5, 50]
MOVES, WALLS = [(-1, 0), (0, 1), (1, 0), (0, -1)], {(1, 2), (2, 2), (3, 2), (4, 5), (0, 7), (1, 7), (2, 7)}
random = np.random.default_rng(0)


def epsilon_greedy(values, epsilon):
    if random.random() < epsilon:
        return random.integers(len(values))
    best = np.flatnonzero(values == values.max())
    return best[0] if len(best) == 1 else best[random.integers(len(best))]


def plain_testbed(runs):
    rewards, optimal = np.zeros((2, len(EPSILONS), 1000))
    for line, epsilon in enumerate(EPSILONS):
        for _ in range(runs):
            means, (q, counts) = random.normal(size=10), np.zeros((2, 10))
            best = means.argmax()
            for step in range(1000):
                action = epsilon_greedy(q, epsilon)
                reward = means[action] + random.normal()
                counts[action] += 1
                q[action] += (reward - q[action]) / counts[action]
                rewards[line, step] += reward
                optimal[line, step] += action == best
    return optimal.mean(axis=1) / runs


def our_testbed(runs):
    settings = {"steps": 1000, "points": 1000, "runs": runs, "workers": 1}
    curve = cd.simulate("sample-average", "bandit-testbed", {"epsilon": EPSILONS}, **settings).curve
    return curve.groupby("epsilon")["optimal"].mean().to_numpy()


def plain_gradient(runs):
    optimal = np.zeros((2, len(STEP_SIZES), 1000))
    for baseline, line in np.ndindex(optimal.shape[:2]):
        for _ in range(runs):
            means, preferences, mean_reward = random.normal(4, size=10), np.zeros(10), 0.0
            best = means.argmax()
            for step in range(1000):
                policy = np.exp(preferences)
                policy /= policy.sum()
                action = min(policy.cumsum().searchsorted(random.random()), 9)
                reward = means[action] + random.normal()
                mean_reward += (reward - mean_reward) / (step + 1)
                change = STEP_SIZES[line] * (reward - baseline * mean_reward)
                preferences -= change * policy
                preferences[action] += change
                optimal[baseline, line, step] += action == best
    return optimal.mean(axis=2).ravel() / runs


def our_gradient(runs):
    task, params = cd.load_task("bandit-testbed", centre=4), {"baseline": [0, 1], "alpha": STEP_SIZES}
    curve = cd.simulate("gradient-bandit", task, params, steps=1000, points=1000, runs=runs, workers=1).curve
    return curve.groupby(["baseline", "alpha"])["optimal"].mean().to_numpy()


def plain_bias(runs):
    rights = np.zeros((2, 300))
    for n_tables in (1, 2):
        for _ in range(runs):
            in_a, in_b = np.zeros((n_tables, 2)), np.zeros((n_tables, 10))
            for episode in range(300):
                goes_right, table = epsilon_greedy(in_a.sum(axis=0), 0.1), random.integers(n_tables)
                rights[n_tables - 1, episode] += goes_right
                if not goes_right:
                    in_a[table, 0] += 0.1 * (in_b[-1 - table, epsilon_greedy(in_b[table], 0)] - in_a[table, 0])
                    gamble, table = epsilon_greedy(in_b.sum(axis=0), 0.1), random.integers(n_tables)
                    in_b[table, gamble] += 0.1 * (random.normal(-0.1) - in_b[table, gamble])
    return rights.mean(axis=1) / runs


def our_bias(runs):
    both = cd.simulate(
        ["q-learning", "double-q"], "maximisation-bias", {"gamma": 1}, episodes=300, runs=runs, workers=1
    )
    return both.curve.groupby("learner", sort=False)["optimal"].mean().to_numpy()


def plain_walk(runs):
    errors, exact = np.zeros((len(LENGTHS), len(RATES))), np.arange(-9, 10) / 10
    for line, point in np.ndindex(errors.shape):
        for _ in range(runs):
            n, values = LENGTHS[line], np.zeros(21)
            for _ in range(10):
                states = [10]
                while 0 < states[-1] < 20:
                    states.append(states[-1] + (1 if random.random() < 0.5 else -1))
                for step, state in enumerate(states[:-1]):  # Only the last step pays, which spares the sums.
                    target = values[states[step + n]] if step + n < len(states) - 1 else np.sign(states[-1] - 10)
                    values[state] += RATES[point] * (target - values[state])
                errors[line, point] += np.sqrt(np.mean((values[1:-1] - exact) ** 2))
    return errors.mean(axis=1) / (10 * runs)


def our_walk(runs):
    params = {"n": LENGTHS, "alpha": RATES, "gamma": 1}
    curve = cd.simulate("n-step-td", "random-walk-19", params, episodes=10, runs=runs, workers=1).curve
    return curve.groupby("n")["error"].mean().to_numpy()


def maze_step(state, action):
    row, column = state[0] + MOVES[action][0], state[1] + MOVES[action][1]
    return (row, column) if 0 <= row < 6 and 0 <= column < 9 and (row, column) not in WALLS else state


def plain_dyna(runs):
    lengths = np.zeros(len(PLANNING))
    for line, _ in np.ndindex(len(PLANNING), runs):
        q, model, seen = np.zeros((6, 9, 4)), {}, []
        for _ in range(50):
            state = (2, 0)
            while state != (0, 8):
                pair = (*state, epsilon_greedy(q[state], 0.1))
                if pair not in model:
                    seen.append(pair)
                model[pair] = state = maze_step(state, pair[2])
                for each in [pair, *(seen[k] for k in random.integers(len(seen), size=PLANNING[line]))]:
                    q[each] += 0.1 * ((model[each] == (0, 8)) + 0.95 * q[model[each]].max() - q[each])
                lengths[line] += 1
    return lengths / (50 * runs)


def our_dyna(runs):
    params = {"planning": PLANNING, "gamma": 0.95}
    curve = cd.simulate("dyna-q", "dyna-maze", params, episodes=50, runs=runs, workers=1).curve
    return curve.groupby("planning")["length"].mean().to_numpy()


def figures():
    jobs = {
        "2.2": (our_testbed, plain_testbed, 2000),
        "2.5": (our_gradient, plain_gradient, 2000),
        "6.5": (our_bias, plain_bias, 10_000),
        "7.2": (our_walk, plain_walk, 100),
        "8.2": (our_dyna, plain_dyna, 30),
    }
    for name, (ours, plain, runs) in jobs.items():
        means, made = {}, max(runs // SHARE, 10)
        timings = timing.race({"caudate": lambda: means.update(ours=ours(runs))})  # noqa: B023 (called at once)
        part = timing.timed(lambda: means.update(plain=plain(made)))  # noqa: B023
        timings["NumPy"] = timing.Timing(part.wall * runs / made, part.cpu * runs / made)
        timing.report(f"Figure {name}", timings)
        print(
            "  Each line's mean:", *(f"{one:.2f} and {other:.2f};" for one, other in zip(*means.values(), strict=True))
        )


def tour():
    timing.command("tour", "textbook")
    timings = {"warm": timing.command("tour", "textbook"), "cold": timing.command("tour", "textbook", cold=True)}
    timing.report("caudate tour textbook", timings, ratios=False)


if __name__ == "__main__":
    timing.main({"figures": figures, "tour": tour}, __doc__)
