"""The exact solvers against QuantEcon's best method: building, checking and solving, at gamma 0.99 to within 1e-6."""

import tempfile
from functools import partial
from pathlib import Path

import mdp_families as families
import numpy as np
import timing

import caudate as cd

GAMMA = 0.99
# QuantEcon's policy iteration factorises a matrix each round. On the random graph and the grids it is far slower.
ITERATIVE, ALL = ("mpi", "vi"), ("mpi", "vi", "pi")
FAMILIES = {
    "garnet": (families.garnet, ITERATIVE),
    "grid": (families.grid, ITERATIVE),
    "grid-backwards": (lambda: families.backwards(families.grid()), ITERATIVE),
    "grid-shuffled": (lambda: families.shuffled(families.grid()), ITERATIVE),
    "queue": (families.queue, ALL),
    "queue-shuffled": (lambda: families.shuffled(families.queue()), ALL),
    "tandem": (families.tandem, ALL),
    "inventory": (families.inventory, ALL),
    "inventory-shuffled": (lambda: families.shuffled(families.inventory()), ALL),
    # The solver was not tuned on these.
    "admission": (families.admission, ALL),
    "admission-shuffled": (lambda: families.shuffled(families.admission()), ALL),
    "backlog": (families.backlog, ALL),
    "backlog-shuffled": (lambda: families.shuffled(families.backlog()), ALL),
    "replacement": (families.replacement, ALL),
    "dense": (lambda: families.dense(1000, 10), ALL),
    "dense-many-actions": (lambda: families.dense(200, 200), ALL),
    "dense-two-actions": (lambda: families.dense(2000, 2), ALL),
    "dense-local": (lambda: families.dense(800, 8, spread=3), ALL),
}


def ours(transitions, rewards, workers=None):
    return cd.solve(cd.MDP.from_arrays(transitions, rewards), GAMMA, workers=workers).values


def rival(transitions, rewards):
    """QuantEcon's solver as a function of the method. Its values are within half of `epsilon`."""
    from quantecon.markov import DiscreteDP

    states, actions = np.divmod(np.arange(rewards.size), rewards.shape[1])

    def solve(method):
        if isinstance(transitions, np.ndarray):
            problem = DiscreteDP(rewards, transitions, GAMMA)
        else:
            problem = DiscreteDP(rewards.ravel(), transitions, GAMMA, states, actions)
        return problem.solve(method, epsilon=2e-6, max_iter=250 if method == "pi" else 100_000).v

    return solve


def compare(name, build, methods):
    import quantecon

    for method in methods:
        for small in (families.garnet(10), families.dense(10, 2)):
            rival(*small)(method)  # Compiling is not counted.
    problem = build()
    theirs = rival(*problem)
    first = timing.race({method: partial(theirs, method) for method in methods}, repeats=1, warm_up=False)
    close = [method for method in methods if first[method].wall < 2 * min(first.values()).wall]
    difference = np.abs(ours(*problem) - theirs(close[0])).max()
    assert difference <= 2e-6, f"the answers differ by {difference}"
    jobs = {"caudate, one core": partial(ours, *problem, 1), "caudate, all cores": partial(ours, *problem)}
    jobs |= {f"QuantEcon {quantecon.__version__} {method}": partial(theirs, method) for method in close}
    timing.report(
        f"{name}: {len(problem[1]):,} states, {problem[0].size:,} transitions",
        timing.race(jobs, repeats=5, warm_up=False),
    )


def taxi():
    """Gymnasium's Taxi, with one more state for the end of an episode."""
    task = cd.load_task("gym:Taxi-v4")
    successors = np.where(task.outcomes.ends, task.n_states, task.outcomes.next_state).reshape(task.rewards.shape)
    successors = np.pad(successors, [(0, 1), (0, 0)], constant_values=task.n_states)
    return families.assemble(successors[:, :, None], 1.0, np.pad(task.rewards, [(0, 1), (0, 0)]))


def million():
    """A whole process that loads a million states, builds the MDP and solves it. Its memory includes the input."""
    script = (
        "import sys, numpy, scipy.sparse, caudate as cd;"
        "inputs = scipy.sparse.load_npz(sys.argv[1]), numpy.load(sys.argv[2]);"
        f"assert cd.solve(cd.MDP.from_arrays(*inputs), {GAMMA}).converged"
    )
    maker = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).resolve().parent)!r});"
        "import mdp_families, numpy, scipy.sparse;"
        "transitions, rewards = getattr(mdp_families, sys.argv[3])(int(sys.argv[4]));"
        "scipy.sparse.save_npz(sys.argv[1], transitions, compressed=False); numpy.save(sys.argv[2], rewards)"
    )
    timings = {}
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "transitions.npz"), Path(folder, "rewards.npy")
        for name, size in {"garnet": 1_000_000, "grid": 1_000, "queue": 1_000_000}.items():
            timing.python("-c", maker, *files, name, size)
            timings[name] = timing.python("-c", script, *files)
    timing.report("a million states", timings, ratios=False)


def commands():
    timings = {
        f"{task}, gamma {gamma}, {'cold' if cold else 'warm'}": timing.command(
            "solve", task, "--gamma", gamma, cold=cold
        )
        for task, gamma in [("t-maze", 0.5), ("gym:FrozenLake8x8-v1", 0.99), ("gym:FrozenLake8x8-v1", 1)]
        for cold in (True, False)
    }
    timing.report("caudate solve", timings, ratios=False)


if __name__ == "__main__":
    workloads = {name: partial(compare, name, *family) for name, family in (FAMILIES | {"taxi": (taxi, ALL)}).items()}
    timing.main(workloads | {"million": million, "commands": commands}, __doc__)
