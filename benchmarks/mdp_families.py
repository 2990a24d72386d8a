"""Large MDPs for the solvers' benchmark. Each function gives a sparse (S*A, S) matrix and (S, A) rewards."""

import numpy as np
from scipy import sparse, stats


def assemble(successors, probabilities, rewards):
    """From (S, A, K) successors, and probabilities that broadcast to them."""
    n_states, n_actions, width = successors.shape
    data = np.broadcast_to(probabilities, successors.shape).astype(float).ravel()
    start = np.arange(0, data.size + 1, width, dtype=np.int32)
    matrix = sparse.csr_matrix((data, successors.astype(np.int32).ravel(), start), (n_states * n_actions, n_states))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix, np.broadcast_to(rewards, (n_states, n_actions)).astype(float, order="C")


def renumbered(family, order):
    matrix, rewards = family
    rows = (order[:, None] * rewards.shape[1] + np.arange(rewards.shape[1])).ravel()
    return matrix[rows][:, order].sorted_indices(), rewards[order]


def backwards(family):
    return renumbered(family, np.arange(len(family[1]))[::-1])


def shuffled(family):
    return renumbered(family, np.random.default_rng(0).permutation(len(family[1])))


def garnet(n_states=100_000, n_actions=4, width=5):
    """Random successors with Dirichlet weights, and uniform rewards (Archibald, McKinnon and Thomas, 1995)."""
    random = np.random.default_rng(0)
    shape = (n_states, n_actions)
    successors = random.integers(n_states, size=(*shape, width), dtype=np.int32)
    return assemble(successors, random.dirichlet(np.ones(width), shape), random.random(shape))


def grid(side=300):
    """0.8 ahead and 0.1 to each side, -1 a step, and the goal in the last cell."""
    row, column = np.divmod(np.arange(side * side), side)
    steps = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    moves = [(row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1) for down, right in steps]
    successors = np.stack(moves, 1)[:, (np.arange(4)[:, None] + [0, 1, -1]) % 4]
    rewards = np.full((side * side, 4), -1.0)
    successors[-1], rewards[-1] = side * side - 1, 0
    return assemble(successors, [0.8, 0.1, 0.1], rewards)


def queue(capacity=100_000):
    """One server with four speeds; waiting and speed both cost."""
    length, service = np.arange(capacity)[:, None], np.array([0.2, 0.35, 0.5, 0.6])
    successors = (length[:, :, None] + np.tile([-1, 0, 1], (4, 1))).clip(0, capacity - 1)
    probabilities = np.stack([service, 0.65 - service, np.full(4, 0.35)], 1)
    return assemble(successors, probabilities, -0.01 * length - 4 * service**2)


def tandem(side=250):
    """Two queues in a row, each served slowly or quickly."""
    first, second = np.divmod(np.arange(side * side), side)
    state = first * side + second
    passed = np.where((first > 0) & (second < side - 1), state - side + 1, state)
    events = np.stack([np.where(first < side - 1, state + side, state), passed, state - (second > 0), state], 1)
    speeds = np.array([(0.15, 0.15), (0.15, 0.35), (0.35, 0.15), (0.35, 0.35)])
    probabilities = np.column_stack([np.full(4, 0.25), speeds, 0.75 - speeds.sum(1)])
    rewards = -0.05 * (first + 2 * second)[:, None] - 5 * speeds.sum(1)
    return assemble(np.repeat(events[:, None], 4, 1), probabilities, rewards)


def inventory(capacity=2_000, orders=50, mean_demand=12):
    """Poisson demand, lost sales, and a fixed cost for each order."""
    order, demand = np.arange(orders), np.arange(2 * mean_demand + 6)
    chance = stats.poisson.pmf(demand, mean_demand)
    chance /= chance.sum()
    stock = np.minimum(np.arange(capacity)[:, None] + order, capacity - 1)
    left = np.maximum(stock[:, :, None] - demand, 0)
    rewards = 4 * (stock - left @ chance) - 0.05 * stock - 2 * order - 10 * (order > 0)
    return assemble(left, chance, rewards)


def admission(capacity=50_000):
    """A queue that may turn away either of two kinds of customer, who pay differently."""
    length, admits = np.arange(capacity)[:, None], np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    arrivals = admits @ [0.3, 0.25]
    successors = (length[:, :, None] + np.tile([-1, 0, 1], (4, 1))).clip(0, capacity - 1)
    probabilities = np.stack([np.full(4, 0.45), 0.55 - arrivals, arrivals], 1).clip(0)
    return assemble(successors, probabilities, admits @ [0.3 * 4, 0.25 * 10] - 0.2 * np.sqrt(length))


def backlog(levels=10_000, orders=20, most_demand=9):
    """An inventory with uniform demand, in which unmet demand waits at a cost."""
    order, level = 2 * np.arange(orders), np.arange(levels)[:, None]
    successors = ((level + order)[:, :, None] - np.arange(most_demand + 1)).clip(0, levels - 1)
    stock = (successors - levels // 2).mean(2)
    rewards = -np.maximum(0.1 * stock, -0.9 * stock) - order - 8 * (order > 0)
    return assemble(successors, 1 / (most_demand + 1), rewards)


def replacement(mileages=100_000):
    """Keep a bus engine at a cost that grows with its mileage, or replace it (Rust, 1987)."""
    mileage = np.arange(mileages)[:, None]
    successors = ((mileage * [1, 0])[:, :, None] + np.arange(3)).clip(0, mileages - 1)
    return assemble(successors, [0.35, 0.6, 0.05], -0.002 * mileage * [1, 0] - [0, 10])


def dense(n_states, n_actions, spread=np.inf):
    """A dense (S, A, S) array with no zeros, whose weights fall off over `spread` states, and uniform rewards."""
    random, states = np.random.default_rng(0), np.arange(n_states)
    weights = (
        random.random((n_states, n_actions, n_states)) / (1 + np.abs(states - states[:, None, None]) / spread) ** 3
    )
    return weights / weights.sum(2, keepdims=True), random.random((n_states, n_actions))
