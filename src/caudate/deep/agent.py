"""A trained network with all that it needs to act, and its file format."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from caudate.core.checks import check_format
from caudate.core.errors import InputError
from caudate.core.export import jsonable
from caudate.core.files import user_path
from caudate.core.saving import check_file
from caudate.deep.approximator import Approximator
from caudate.deep.atari import SIDE, STACK, FireWhenIdle, ScreenHistory, is_screen, needs_preprocessing, preprocessed
from caudate.deep.environment import Actions, Policy, actions_of, among_offered
from caudate.deep.network_factory import build_network, check_device
from caudate.deep.observations import ObservationEncoder
from caudate.deep.perceptron import Perceptron
from caudate.deep.statistics import set_statistics, set_updating
from caudate.networks.files import Contents, load_contents, save_network
from caudate.tasks.gymnasium.masks import mask_for_acting

FORMAT_VERSION = 3
AGENT_FILE = "agent.safetensors"
SHIPPED = Path(__file__).parent / "shipped" / "pong.safetensors"


def greedy(network: Approximator, actions: Actions) -> Policy:
    if actions.continuous:
        return lambda inputs, _: network.output(inputs).copy()
    return lambda inputs, offered: int(among_offered(network.output(inputs), offered).argmax())


@dataclass(eq=False)
class Agent:
    """A trained network. `settings` are those of its training."""

    network: Approximator
    critic: Approximator | None
    encoder: ObservationEncoder
    actions: Actions
    settings: Mapping[str, Any]
    offered: np.ndarray | None = None
    """Each state's action mask, or one row for all observations. A row that offers nothing stands for unknown."""
    stored_settings: Mapping[str, Any] | None = None
    """The task's settings, as `stored_settings.to_stored` gives them."""
    statistics: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What the environment's wrappers had gathered when the network was kept."""
    screens: ScreenHistory = field(default_factory=ScreenHistory)
    follows_masks: bool = True
    """If not, it learned that an action which is not offered stands for the first one that is, as in version 1."""
    _idle: FireWhenIdle = field(default_factory=FireWhenIdle, init=False)
    _last_action: Any = field(default=None, init=False)

    @property
    def policy(self) -> Policy:
        """The greedy policy. At an Atari game it remembers the latest screens, so keep it from step to step."""
        return self._policy(FireWhenIdle())

    def _policy(self, fire_when_idle: FireWhenIdle) -> Policy:
        choose = greedy(self.network, self.actions)
        if self.settings.get("atari") and not self.actions.continuous and self.offered is None:
            is_image = self.encoder.kind == "image"
            return lambda inputs, offered: fire_when_idle(inputs, choose(inputs, offered), is_image=is_image)
        if self.follows_masks:
            return choose

        def choose_or_first(inputs: np.ndarray, offered: np.ndarray | None) -> Any:
            action = choose(inputs, None)
            return action if offered is None or offered[action] else int(offered.argmax())

        return choose_or_first

    def act(self, observation: Any, *, action_mask: Any = None) -> Any:
        """Choose the greedy action.

        Args:
            observation: One observation, as the environment returns it. Atari's raw screens are given in order, from
                a game that skips as many frames as the one it was trained on; for any other, see `wrap`.
            action_mask: 1 for each action that is offered, where the observation does not tell.

        Returns:
            The action, as the environment's `step` takes it.

        Example:
            >>> agent = cd.train("dqn", "gym:CartPole-v1", steps=100).agent
            >>> agent.act([0.0, 0.0, 0.1, 0.0]) in (0, 1)
            True
        """
        if self._is_raw_screen(observation) and (observation := self.screens.add(observation)) is None:
            return self._last_action
        inputs = self.encoder(observation)
        offered = mask_for_acting(observation, action_mask, self._remembered_mask(observation), self.actions.size)
        self._last_action = self.actions.to_env(self._policy(self._idle)(inputs, offered))
        return self._last_action

    def reset(self) -> None:
        """Forget the Atari screens that `act` has been given, for a new episode.

        Example:
            >>> cd.train("dqn", "t-maze", steps=100).agent.reset()
        """
        self.screens.clear()
        self._idle = FireWhenIdle()

    def wrap(self, env: gymnasium.Env) -> gymnasium.Env:
        """Make your environment give observations exactly as in the agent's evaluation.

        Args:
            env: An environment like the one that the agent was trained in. It is changed in place.

        Returns:
            The environment, with the agent's statistics held still in its wrappers, and any Atari preprocessing.

        Example:
            >>> import gymnasium
            >>> make = lambda: gymnasium.wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
            >>> cd.train("dqn", make, steps=100).agent.wrap(make()).update_running_mean
            False
        """
        if needs_preprocessing(env) and str(found := actions_of(env)) != str(self.actions):
            raise InputError(f"the agent needs {self.actions}, but this game has {found}")
        set_statistics(env, self.statistics)
        set_updating(env, False)
        return preprocessed(env, may_change=True) if needs_preprocessing(env) else env

    def _is_raw_screen(self, observation: Any) -> bool:
        takes_screens = self.encoder.layout == (STACK, SIDE, SIDE)
        return takes_screens and is_screen(getattr(observation, "shape", None)) and observation.dtype == np.uint8

    def _inputs(self, observation: Any) -> np.ndarray:
        return self.encoder(self.screens.peek(observation) if self._is_raw_screen(observation) else observation)

    def _remembered_mask(self, observation: Any) -> np.ndarray | None:
        return None if self.offered is None else self.offered[self.encoder.state_of(observation)]

    def outputs(self, observation: Any) -> np.ndarray:
        """Compute the network's outputs.

        Args:
            observation: One observation, as the environment returns it.

        Returns:
            For DQN, each action's value; for a policy search, each action's preference, or a continuous action's mean.

        Example:
            >>> cd.train("dqn", "t-maze", steps=100).agent.outputs(0).shape
            (2,)
        """
        return self.network.output(self._inputs(observation)).astype(float)

    def value(self, observation: Any, *, action_mask: Any = None) -> float:
        """Predict the discounted return.

        Args:
            observation: One observation, as the environment returns it.
            action_mask: As for `act`.

        Returns:
            The critic's value or, for DQN, the highest value of an action that is offered.

        Example:
            >>> agent = cd.train("dqn", "t-maze", steps=100).agent
            >>> agent.value(0) == float(agent.outputs(0).max())
            True
        """
        inputs = self._inputs(observation)
        remembered = None if self.critic else self._remembered_mask(observation)
        return self.value_of(inputs, mask_for_acting(observation, action_mask, remembered, self.actions.size))

    def value_of(self, inputs: np.ndarray, offered: np.ndarray | None) -> float:
        if self.critic:
            return float(self.critic.output(inputs)[0])
        return float(among_offered(self.network.output(inputs), offered).max())

    def load_weights(self, perceptron: Any, arrays: Mapping[str, np.ndarray]) -> None:
        """Take the weights, and the statistics that go with them, from what `contents` returned."""
        weights = Perceptron(perceptron).weights() if perceptron else arrays["weights"]
        if len(weights) != (expected := len(self.network.weights())):
            raise InputError(f"the saved agent has {len(weights):,} weights, and the network given has {expected:,}")
        self.network.set_weights(weights)
        if self.critic:
            self.critic.set_weights(arrays["critic"])
        self.statistics = arrays_under(arrays, "statistics.")

    def __repr__(self) -> str:
        return f"Agent({self.settings['method']} on {self.settings['task']}, {self.network})"

    def save(self, file: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        path = check_file(file, overwrite=overwrite)
        self.write(path)
        return path

    def write(self, path: Path) -> None:
        save_network(path, *self.contents())

    def contents(self) -> Contents:
        """Returns what the agent's file holds. Its keys, and the fields of the encoder and actions, are format."""
        perceptron = self.network.network if isinstance(self.network, Perceptron) else None
        arrays = {"weights": None if perceptron else self.network.weights(), "offered": self.offered}
        arrays["critic"] = self.critic.weights() if self.critic else None
        kinds = {"network": self.network.kind, "critic": self.critic and self.critic.kind}
        description: dict[str, Any] = {"format_version": FORMAT_VERSION}
        description |= {"senses": self.encoder, "actions": self.actions, **kinds}
        description |= {"follows_masks": self.follows_masks, "one_frame": self.screens.one_frame}
        description["task_settings"] = self.stored_settings
        arrays |= {f"statistics.{name}": array for name, array in self.statistics.items()}
        notes = jsonable({"agent": description, "settings": self.settings})
        return perceptron, notes, {name: array for name, array in arrays.items() if array is not None}


def arrays_under(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Returns the arrays whose names begin with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def critic_layers(hidden: Any) -> tuple[int, ...]:
    """A critic has the actor's hidden layers, but always at least one."""
    return tuple(hidden) or (64,)


def load_agent(source: str | os.PathLike[str], *, network: Any = None, device: str = "auto") -> Agent:
    """Load a trained agent.

    Args:
        source: The agent's file, the folder of its training, or a checkpoint, which holds the best agent so far.
            "shipped" is the Pong agent that comes with caudate, which needs the extra `atari`.
        network: For an agent that was trained with your own PyTorch module, the same one again: a file holds no code.
        device: Where a PyTorch network runs, such as "cpu" or "cuda".

    Returns:
        An `Agent`, whose `act`, `value` and `outputs` each take an observation.

    Example:
        >>> trained = cd.train("dqn", "t-maze", steps=100, out="agent.safetensors")
        >>> cd.load_agent("agent.safetensors")
        Agent(dqn on t-maze, a 5-64-64-2 perceptron)
    """
    path = user_path(source)
    path = SHIPPED if str(source).casefold() == "shipped" and not path.exists() else path
    path = path / AGENT_FILE if path.is_dir() else path
    perceptron, notes, arrays = load_contents(path)
    if "agent" not in notes:
        raise InputError(f"{path} is a network for {notes.get('game', 'something else')}, not an agent for a task")
    check_format(path, notes["agent"]["format_version"], FORMAT_VERSION)
    description, params = notes["agent"], notes["settings"]["params"]
    if description["network"] == "module" and network is None:
        raise InputError(f"{path} holds only the weights of a PyTorch module; give it again with network=")
    check_device(description["network"], device)
    encoder, actions = ObservationEncoder.from_notes(description["senses"]), Actions(*description["actions"])

    def untrained(role: str, hidden: Any, outputs: int) -> Approximator:
        return build_network(
            network if description[role] == "module" else description[role], encoder, hidden, outputs, 0, device
        )

    critic = untrained("critic", critic_layers(params["hidden"]), 1) if description["critic"] else None
    actor = untrained("network", params["hidden"], actions.size)
    agent = Agent(actor, critic, encoder, actions, notes["settings"], arrays.get("offered"))
    agent.stored_settings, agent.follows_masks = (
        description.get("task_settings"),
        description.get("follows_masks", False),
    )
    agent.screens.one_frame = description.get("one_frame", False)
    agent.load_weights(perceptron, arrays)
    return agent
