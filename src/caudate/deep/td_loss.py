"""The gradient of DQN's loss by the network's outputs: compiled for the CPU, and as tensor operations for a GPU."""

from typing import Any

import numpy as np

from caudate.core.compile import kernel
from caudate.deep.replay_buffer import Batch


@kernel
def td_errors(
    q: np.ndarray,
    next_q_target: np.ndarray,
    next_q: np.ndarray,
    errors: np.ndarray,
    batch: Batch,
    huber: float,
    margin: float,
    error_sums: np.ndarray,
) -> None:
    """δ = r + γ Q_target(s', argmax Q(s', ·)) - Q(s, a), plus the margin loss for an expert's step."""
    rows, n_actions = q.shape
    for row in range(rows):
        taken, best, runner_up = batch.actions[row], 0, int(batch.actions[row] == 0) % n_actions
        for action in range(n_actions):
            errors[row, action] = 0
            if next_q[row, action] > next_q[row, best]:
                best = action
            if action != taken and q[row, action] > q[row, runner_up]:
                runner_up = action
        delta = batch.rewards[row] + batch.discounts[row] * next_q_target[row, best] - q[row, taken]
        batch.deltas[row], share = delta, batch.weights[row] / rows
        errors[row, taken] = min(max(delta, -huber), huber) * share
        if batch.by_expert[row] and q[row, runner_up] + margin > q[row, taken]:
            errors[row, taken] += share
            errors[row, runner_up] -= share
        error_sums[0] += 1
        error_sums[1] += delta
        error_sums[2] += abs(delta)
        error_sums[3] += abs(q[row, taken])


def td_errors_on_device(
    q: Any,
    next_q_target: Any,
    next_q: Any,
    errors: Any,
    batch: Batch,
    huber: float,
    margin: float,
    error_sums: np.ndarray,
) -> None:
    """As `td_errors`, where the first four are PyTorch's tensors. Only each row's δ and value leave the device."""
    import torch

    columns = np.stack([batch.actions, batch.rewards, batch.discounts, batch.by_expert, batch.weights / len(q)])
    actions, rewards, discounts, by_expert, share = q.new_tensor(columns)[..., None]
    value = q.gather(1, taken := actions.long())
    delta = rewards + discounts * next_q_target.gather(1, next_q.argmax(1, keepdim=True)) - value
    rival, runner_up = q.scatter(1, taken, -torch.inf).max(1, keepdim=True)
    push = by_expert * (rival + margin > value) * share
    errors.zero_().scatter_(1, runner_up, -push).scatter_add_(1, taken, delta.clip(-huber, huber) * share + push)
    batch.deltas[:], values = torch.cat([delta, value], 1).T.numpy(force=True)
    error_sums += len(q), batch.deltas.sum(), np.abs(batch.deltas).sum(), np.abs(values).sum()
