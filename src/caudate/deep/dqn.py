"""Deep Q-learning (Mnih et al., 2015), with Double Q (van Hasselt et al., 2016), n-step returns and priorities."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence

import numpy as np

from caudate.core.compile.decorators import prepared
from caudate.core.compile.random import streams
from caudate.core.errors import InputError
from caudate.core.fields import Count, Flag, Parameter
from caudate.deep.algorithm import Algorithm, NetworkBuilder
from caudate.deep.approximator import Approximator
from caudate.deep.env_batch import env_batch
from caudate.deep.environment import Trajectory, among_offered
from caudate.deep.replay_buffer import ReplayBuffer
from caudate.deep.td_loss import td_errors, td_errors_on_device

EARLIER_PARAMS = {"envs": 1, "priority": 0}
"""What a checkpoint that lacks these parameters ran with."""


class DQN(Algorithm):
    """Deep Q-learning: a network learns the value of each action from replayed steps."""

    name = "dqn"
    alpha = Parameter(1e-3, 0, math.inf, "Adam's learning rate")
    hold = Parameter(0.25, 0, 1, "share of the budget for which alpha holds, before it falls to 0")
    envs = Count(1, 1, 1024, "environments that are stepped at once")
    batch = Count(64, 1, math.inf, "steps replayed in each update")
    memory = Count(100_000, 10, math.inf, "frames that the replay buffer holds")
    warm_up = Count(1000, 0, math.inf, "random steps before the first update")
    update_every = Count(2, 1, math.inf, "steps between rounds of updates")
    replays = Count(1, 1, math.inf, "updates in each round")
    target_every = Count(500, 1, math.inf, "steps between copies to the target network")
    n_steps = Count(5, 1, 1000, "rewards summed before bootstrapping")
    double = Flag(True, "let the learning network pick the action that the target network values")
    priority = Parameter(0, 0, 1, "steps are replayed in proportion to this power of their last |δ|")
    huber = Parameter(0, 0, math.inf, "the size at which errors are clipped (the Huber loss); 0 for no clipping")
    epsilon = Parameter(0.05, 0, 1, "probability of a random action, once it has fallen from 1")
    exploration = Parameter(0.025, 0, 1, "share of the budget over which that probability falls")
    repeat = Count(30, 1, 10_000, "the most steps for which a random action is repeated")
    margin = Parameter(0.8, 0, math.inf, "by how much an expert's action should be valued above the rest")

    network_for_images = "dueling"
    default_steps = {"vector": 400_000, "state": 100_000, "grid": 1_000_000, "screen": 2_000_000}
    defaults_by_kind = {
        # Sums of several rewards include those of random actions, and so would never approach the exact values.
        "state": {"n_steps": 1, "epsilon": 0.3, "exploration": 0.3, "hold": 0.2, "target_every": 100}
        | {"update_every": 4, "repeat": 1},
        "grid": {"hidden": 128, "alpha": 2e-3, "envs": 64, "batch": 256, "warm_up": 5000, "update_every": 64}
        | {"target_every": 2000, "n_steps": 4, "epsilon": 0.01, "exploration": 0.1, "huber": 10, "repeat": 1}
        | {"hold": 0.5, "priority": 0.5},
        "screen": {"hidden": 256, "alpha": 3e-4, "envs": 16, "warm_up": 10_000, "update_every": 16, "memory": 160_000}
        | {"target_every": 4000, "n_steps": 4, "epsilon": 0.01, "huber": 1, "hold": 0.6, "exploration": 0.04}
        | {"repeat": 1, "double": False, "priority": 0.5},
    }
    presets = {
        # RL Baselines3 Zoo's settings for CartPole (Raffin, 2020).
        "rl-zoo": {"hidden": (256, 256), "alpha": 2.3e-3, "hold": 1, "batch": 64, "memory": 100_000, "warm_up": 1000}
        | {"update_every": 256, "replays": 128, "target_every": 10, "n_steps": 1, "double": False, "huber": 1}
        | {"epsilon": 0.04, "exploration": 0.16, "repeat": 1, "standardise": False, "envs": 1, "priority": 0},
    }

    def prepare(self, build: NetworkBuilder, expert: Sequence[Trajectory]) -> None:
        runner = self.runner
        if runner.actions.continuous:
            raise InputError(
                f"dqn needs a Discrete action space, and {runner.env_factory.name} has a Box; "
                "use actor-critic, reinforce or evolution"
            )
        frames = [len(trajectory.inputs) + runner.encoder.stack for trajectory in expert]
        self._expert_frames = max(sum(frames[ring :: self.envs]) for ring in range(self.envs))
        self.buffer, self.env_batch = self._empty_buffer(), env_batch(runner, self.envs)
        self.network = build(self.hidden, runner.actions.size, "actor")
        self.target, self._has_expert = self.network.clone(), bool(expert)
        scratch = self.network.zeros(4, self.batch, runner.actions.size)
        self._q, self._next_q_target, self._next_q, self._errors = scratch
        self._td_errors: Callable[..., None] = td_errors_on_device
        if isinstance(scratch, np.ndarray):
            self._td_errors = prepared(td_errors, *scratch, self.buffer.batch, 0.0, 0.0, self.error_sums)

    def _empty_buffer(self, written: int = 0) -> ReplayBuffer:
        """It has room for `memory` frames, or for as many as the budget can give if those are fewer."""
        encoder, stream = self.runner.encoder, streams(self.seed, "replay", 1)[0]
        most = written + (encoder.stack + 1) * math.ceil(self.budget.max_count / self.envs)
        frames = min(math.ceil(self.memory / self.envs), most) + self._expert_frames
        return ReplayBuffer(encoder, frames, self.batch, stream, self.envs)

    def advance(self, until: float, generator: np.random.Generator) -> None:
        envs, buffer = self.env_batch, self.buffer
        envs.reseed(generator)
        explorers = [_Explorer(self.runner.actions.size, self.repeat, generator) for _ in range(self.envs)]
        while self.should_continue(until):
            for row in envs.begin_episodes():
                buffer.begin(envs.inputs[row], row)
            actions = self._choose(explorers)
            envs.send(actions)
            self._learn()  # Atari's emulators play meanwhile.
            for row, (reward, ended) in enumerate(envs.receive()):
                buffer.add(actions[row], self.clip_reward(reward), envs.inputs[row], ended, row)
                if (offered := envs.offered[row]) is not None:
                    buffer.restrict(offered, row)

    def _choose(self, explorers: list["_Explorer"]) -> list[int]:
        """Returns an action for each environment."""
        epsilon, actions, q = self.epsilon, [], None
        if not self._has_expert:
            if self.runner.steps < self.warm_up:
                epsilon = 1.0
            elif (spent := self.budget.spent) < (fall := self.exploration * self.budget.total):
                epsilon += (1 - epsilon) * (1 - spent / fall)
        for row, offered in enumerate(self.env_batch.offered):
            if (action := explorers[row].action(epsilon, offered)) is None:
                q = self.network.outputs(self.env_batch.inputs) if q is None else q
                action = int(among_offered(q[row], offered).argmax())
            actions.append(action)
        return actions

    def _learn(self) -> None:
        """Copy the target network, and update, as often as the steps that are under way call for."""
        steps = self.runner.steps
        stored = steps - self.envs
        if steps // self.target_every > stored // self.target_every:
            self.target.copy_weights_from(self.network)
        rounds = steps // self.update_every - stored // self.update_every
        if rounds and (self._has_expert or stored >= (self.warm_up or 1)):
            rate = self.alpha * self.decay(self.hold)
            for _ in range(rounds * self.replays):
                self._update(rate)

    def _update(self, rate: float) -> None:
        batch = self.buffer.sample(self.n_steps, self.gamma)
        next_inputs = self.network.on_device(batch.next_inputs)
        self._next_q_target[:] = self.target.outputs_on_device(next_inputs)
        if self.double:
            self._next_q[:] = self.network.outputs_on_device(next_inputs)
        self._q[:] = self.network.outputs_on_device(batch.inputs, learning=True)
        next_q = self._next_q if self.double else self._next_q_target
        if (withheld := self.buffer.withheld_next()) is not None:
            next_q[withheld] = -np.inf
        huber = self.huber or math.inf
        self._td_errors(self._q, self._next_q_target, next_q, self._errors, batch, huber, self.margin, self.error_sums)
        self.network.learn(self._errors, rate)
        if self.priority:
            self.buffer.prioritise(np.abs(batch.deltas) / self.largest_reward, self.priority)
        self.updates += 1

    def imitate(self, expert: Sequence[Trajectory], generator: np.random.Generator) -> None:
        """As in DQfD (Hester et al., 2018). The expert's steps stay in the buffer until newer ones replace them."""
        for number, (inputs, actions, rewards, ended, *_) in enumerate(expert):
            self.buffer.begin(inputs[0], ring := number % self.envs)
            for step, action in enumerate(actions, 1):
                reward = self.clip_reward(rewards[step - 1])
                self.buffer.add(action, reward, inputs[step], ended and step == len(actions), ring, by_expert=True)
        for update in range(1, self.imitation + 1):
            self._update(self.alpha)
            if update % max(self.target_every * self.replays // self.update_every, 1) == 0:
                self.target.copy_weights_from(self.network)

    def networks(self) -> dict[str, Approximator]:
        return {"network": self.network, "target": self.target}

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.buffer.state()

    def restore(self, state: dict[str, np.ndarray]) -> None:
        super().restore(state)
        self.buffer = self._empty_buffer(int(state["written"].max()))
        self.buffer.restore(state)


class _Explorer:
    """εz-greedy (Dabney et al., 2021): a random action lasts n steps with a probability that falls as 1 / n².

    Independent random actions cancel out, and so seldom take the agent far from where it began.
    """

    def __init__(self, n_actions: int, max_repeat: int, generator: np.random.Generator) -> None:
        lengths = np.arange(1, max_repeat + 1)
        probabilities = lengths**-2.0 / np.sum(lengths**-2.0)
        self._bounds, self._mean = np.cumsum(probabilities)[:-1].tolist(), float(probabilities @ lengths)
        self._n_actions, self._draw, self._action, self._left = n_actions, generator.random, 0, 0

    def action(self, epsilon: float, offered: np.ndarray | None = None) -> int | None:
        """Returns a random action among those offered on the share `epsilon` of steps, and otherwise None."""
        if not self._left:
            if self._draw() >= epsilon / (epsilon + (1 - epsilon) * self._mean):
                return None
            self._action, self._left = int(self._draw() * self._n_actions), 1 + bisect(self._bounds, self._draw())
        if offered is not None and not offered[self._action]:
            self._action = int(np.flatnonzero(offered)[int(self._draw() * offered.sum())])
        self._left -= 1
        return self._action
