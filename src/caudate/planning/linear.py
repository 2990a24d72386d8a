"""A policy's values, by solving the linear equations (I - γP) v = r.

BiCGSTAB (van der Vorst 1992) is preconditioned by a modified incomplete LU factorisation (Gustafsson 1978) in
Eisenstat's (1981) form. That is exact for a queue, and for a policy that moves only up or only down the numbering.
"""

import math

import numpy as np

from caudate.core.compile import kernel, rule
from caudate.parallel.threads import heartbeat
from caudate.planning.bellman import ONE, ROUNDOFF, BellmanSystem
from caudate.planning.sweeps import expected
from caudate.tasks.rows import Rows

# A pivot is kept above this fraction of its diagonal entry. Smaller ones make the iteration unstable.
MIN_PIVOT = 0.2
# The same while nothing has been dropped, when there is no iteration.
MIN_EXACT_PIVOT = 1e-6
# The fraction of the dropped entries that is moved to the diagonal (Axelsson and Lindskog 1986).
RELAXATION = 0.7
# About a tenth of a second's work, between checks for Ctrl-C.
ENTRIES_PER_CALL = 30_000_000


class LinearSolver:
    """Evaluates one policy after another on systems of one shape, in the same memory."""

    def __init__(self, system: BellmanSystem) -> None:
        n_states, capacity = system.n_states, min(len(system.target), system.n_states * system.longest_row)
        self._lower, self._upper = (
            Rows(np.zeros(n_states + 1, np.uint32), np.empty(capacity, np.uint32), np.empty(capacity)) for _ in range(2)
        )
        self._work = np.empty((9, n_states))
        self._max_steps = 100 + math.isqrt(n_states)
        self._direct = False

    def attempt(
        self, system: BellmanSystem, policy: np.ndarray, values: np.ndarray, reduction: float, steps: int
    ) -> bool:
        """Cut the error of `values` by the factor `reduction` in `steps` iterations, or leave them and return False."""
        lower, upper, work = self._lower, self._upper, self._work
        size, is_complete = _factorise(system, policy, values, lower, upper, work)
        if not size:
            return True
        if is_complete:
            _back_substitute(upper, work[1], values)
            return True
        rho = squared_norm = _initialise(work, size)
        goal, steps_per_call = reduction**2 * rho, 1 + ENTRIES_PER_CALL // (len(lower.target) + len(policy))
        for done in range(0, steps, steps_per_call):
            heartbeat()
            rho, squared_norm = _bicgstab(lower, upper, work, rho, goal, min(steps_per_call, steps - done))
            if not goal < squared_norm < math.inf:
                break
        if squared_norm <= goal:
            values[:-1] += np.multiply(work[2], size, out=work[2])
        return squared_norm <= goal

    def improve(self, system: BellmanSystem, policy: np.ndarray, values: np.ndarray, reduction: float) -> None:
        """Like `attempt`, but switch to a complete LU factorisation once the iteration has failed."""
        self._direct = self._direct or not self.attempt(system, policy, values, reduction, self._max_steps)
        if self._direct:
            _factorise_and_solve(system.under_policy(policy), values)

    def solve(self, system: BellmanSystem, policy: np.ndarray, values: np.ndarray) -> None:
        """Set `values` to the policy's, to within rounding."""
        for _ in range(4):
            self.improve(system, policy, values, 1e-10)
            if self._direct or _is_solved(system, policy, values):
                return


def _factorise_and_solve(chain: BellmanSystem, values: np.ndarray) -> None:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    size = chain.n_states
    transitions = sparse.csr_array((chain.probability, chain.target, chain.start), (size, size + 1))[:, :size]
    matrix = (sparse.eye_array(size) - chain.gamma * transitions).tocsc()
    try:
        factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return  # Singular to working precision. The values stay as they are, and their error bound will show it.
    solved = factors.solve(chain.rewards[:, 0])
    solved += factors.solve(chain.advantages(np.append(solved, 0))[0][:, 0])
    if np.isfinite(solved).all():
        values[:size] = solved


@kernel
def _is_solved(system: BellmanSystem, policy: np.ndarray, values: np.ndarray) -> bool:
    residual = scale = 0.0
    for state in range(len(policy)):
        residual, scale = max(residual, abs(_residual(system, state, policy, values))), max(scale, abs(values[state]))
    return residual <= (system.longest_row + 4) * ROUNDOFF * scale


@rule
def _residual(system: BellmanSystem, state: int, policy: np.ndarray, values: np.ndarray) -> float:
    action = policy[np.uint64(state)]
    next_value = expected(system, state * system.rewards.shape[1] + action, values)
    return system.rewards[np.uint64(state), np.uint64(action)] + system.gamma * next_value - values[np.uint64(state)]


@kernel
def _factorise(
    system: BellmanSystem,
    policy: np.ndarray,
    values: np.ndarray,
    lower: Rows,
    upper: Rows,
    work: np.ndarray,
) -> tuple[float, bool]:
    """Split I - γP, each row divided by its pivot, into D - L - U, and pass the residual through (I - L)⁻¹.

    A row's `slack` is 1 minus its sum in U. Pivots are built from those, so that nothing is subtracted. Where a row
    of U has one `sole` target, eliminating it there drops nothing. Returns the residual's largest magnitude, and
    whether the factorisation is complete.
    """
    diagonal, residual, slack, sole = work[0], work[1], work[2], work[3]
    n_states, n_actions = system.rewards.shape
    below, above, size, is_complete = np.uint64(0), np.uint64(0), 0.0, True
    for state in range(n_states):
        row, own = np.uint64(state * n_actions + policy[state]), np.uint64(state)
        first, last = system.start[row], system.start[row + ONE]
        leak = 1 - system.gamma if first < last else 1.0
        downwards = upwards = inherited = carried = sole[state] = 0.0
        for entry in range(first, last):
            target, weight = system.target[entry], system.gamma * system.probability[entry]
            if target < own:
                lower.target[below], lower.probability[below], below = target, weight, below + ONE
                is_whole = (sole[target] == state) | (sole[target] == 0)
                kept = slack[target] if is_whole else RELAXATION * slack[target] + (1 - RELAXATION)
                is_complete &= is_whole
                downwards, inherited = downwards + weight, inherited + weight * kept
                carried += weight * residual[target]
            elif target == n_states:
                leak += weight
            elif target > own:
                upper.target[above], upper.probability[above], above = target, weight, above + ONE
                sole[state] = target if upwards == 0 or sole[state] == target else -1.0
                upwards += weight
        entry_on_diagonal = leak + downwards + upwards
        pivot = leak + inherited + upwards
        is_complete &= pivot > MIN_EXACT_PIVOT * entry_on_diagonal
        pivot = pivot if is_complete else max(pivot, MIN_PIVOT * entry_on_diagonal)
        scale = 1 / pivot
        _scale_row(lower, own, below, scale)
        _scale_row(upper, own, above, scale)
        diagonal[state], slack[state] = entry_on_diagonal * scale, (pivot - upwards) * scale
        residual[state] = (_residual(system, state, policy, values) + carried) * scale
        size = max(size, abs(residual[state]))
    return size, is_complete


@kernel
def _back_substitute(upper: Rows, residual: np.ndarray, values: np.ndarray) -> None:
    """Add (I - U)⁻¹ residual to the values."""
    for state in range(len(residual) - 1, -1, -1):
        residual[np.uint64(state)] += expected(upper, state, residual)
        values[np.uint64(state)] += residual[np.uint64(state)]


@rule
def _scale_row(triangle: Rows, row: np.uint64, last: np.uint64, scale: float) -> None:
    entry, triangle.start[row + ONE] = np.uint64(triangle.start[row]), last
    while entry < last:
        triangle.probability[entry] *= scale
        entry += ONE


@kernel(reorder=True)
def _initialise(work: np.ndarray, size: float) -> float:
    """Scale the residual by its `size`, so that its square neither overflows nor vanishes, and return that square."""
    r, x, shadow, p = work[1], work[2], work[3], work[4]
    for i in range(len(r)):
        r[i] = shadow[i] = p[i] = r[i] / size
        x[i] = 0.0
    return _dot(r, r)


@kernel(reorder=True)
def _bicgstab(lower: Rows, upper: Rows, work: np.ndarray, rho: float, goal: float, steps: int) -> tuple[float, float]:
    """BiCGSTAB, in van der Vorst's notation. Returns ρ and the residual's squared norm."""
    diagonal, r, x, shadow, p = work[0], work[1], work[2], work[3], work[4]
    v, t, solved, scratch = work[5], work[6], work[7], work[8]
    squared_norm = np.inf
    for _ in range(steps):
        _apply(lower, upper, diagonal, p, solved, scratch, v)
        alpha = rho / _dot(shadow, v)
        squared_norm = _advance(x, r, alpha, solved, v)
        if squared_norm <= goal:
            break
        _apply(lower, upper, diagonal, r, solved, scratch, t)
        omega = _dot(t, r) / _dot(t, t)
        squared_norm = _advance(x, r, omega, solved, t)
        if not goal < squared_norm < np.inf:
            break
        previous, rho = rho, _dot(shadow, r)
        beta = rho / previous * alpha / omega
        for i in range(len(r)):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    return rho, squared_norm


@rule(inline=False)
def _apply(
    lower: Rows,
    upper: Rows,
    diagonal: np.ndarray,
    vector: np.ndarray,
    solved: np.ndarray,
    scratch: np.ndarray,
    product: np.ndarray,
) -> None:
    """solved = (I - U)⁻¹ vector, and product = (I - L)⁻¹ (D - L - U) solved."""
    for state in range(len(vector) - 1, -1, -1):
        solved[np.uint64(state)] = vector[np.uint64(state)] + expected(upper, state, solved)
    for state in range(len(vector)):
        own = vector[state] + (diagonal[state] - 2) * solved[state]
        scratch[state] = own + expected(lower, state, scratch)
        product[state] = solved[state] + scratch[state]


@rule(reorder=True, inline=False)
def _advance(x: np.ndarray, r: np.ndarray, step: float, direction: np.ndarray, image: np.ndarray) -> float:
    """Take a step, and return the residual's squared norm."""
    squared_norm = 0.0
    for i in range(len(r)):
        x[i] += step * direction[i]
        r[i] -= step * image[i]
        squared_norm += r[i] * r[i]
    return squared_norm


@rule(reorder=True, inline=False)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
