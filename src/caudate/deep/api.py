"""`train_agent`: checks its arguments, sets up the algorithm, runs the trainer and saves the result."""

import contextlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caudate.core.catalogue import load_object, names_python_file
from caudate.core.checks import check_count, check_mapping, check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import public_name
from caudate.core.files import user_path
from caudate.core.saving import check_file, check_folder
from caudate.core.words import dashed
from caudate.deep.algorithm import Algorithm, NetworkBuilder
from caudate.deep.approximator import Approximator
from caudate.deep.demonstrations import read_expert
from caudate.deep.dqn import DQN, EARLIER_PARAMS
from caudate.deep.env_batch import possible_size
from caudate.deep.env_factory import EnvFactory
from caudate.deep.environment import EnvRunner, seeded_generator
from caudate.deep.evaluation.periodic import Evaluation
from caudate.deep.evolution import Evolution
from caudate.deep.network_factory import build_network, check_device
from caudate.deep.observations import MIN_SCREEN_SIDE, ObservationEncoder
from caudate.deep.policy_search import AdvantageActorCritic, Reinforce
from caudate.deep.result import AgentTraining
from caudate.deep.trainer import AgentTrainer
from caudate.networks.files import read_notes
from caudate.networks.training import Budget, checkpoint_of
from caudate.tasks.gymnasium.copies import UncopyableError, copy_environment

ALGORITHMS: dict[str, type[Algorithm]] = {each.name: each for each in (DQN, Reinforce, AdvantageActorCritic, Evolution)}
_ALIASES = {"cma-es": "evolution", "cmaes": "evolution", "neural-actor-critic": "actor-critic"}
_EVALUATION_EPISODES = {"vector": 10, "state": 50, "grid": 20, "screen": 5}
_MOST_EVALUATIONS = {"vector": 160, "state": 80, "grid": 40, "screen": 20}


def train_agent(
    method: str,
    task: Any,
    *,
    params: Mapping[str, Any] | None = None,
    preset: str | None = None,
    task_settings: Mapping[str, Any] | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    target: float | None = None,
    check_every: int | None = None,
    check_episodes: int | None = None,
    network: Any = None,
    device: str = "auto",
    expert: Any = None,
    seed: int = 0,
    workers: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    watch: Callable[[Evaluation], object] | None = None,
) -> AgentTraining:
    """Train an agent, and return the best network with its learning curve. `caudate.train` describes the arguments."""
    cls, seed = algorithm_class(method), check_count("seed", seed, low=0)
    path = None if out is None else _checked_out(user_path(out), overwrite)
    runner = EnvRunner(EnvFactory(task, check_mapping("task_settings", task_settings)))
    kind = _observation_kind(runner.encoder)
    earlier = _earlier_release(path, cls, runner.env_factory.origin["task"])
    values = _parameter_values(cls, runner, kind, preset, check_mapping("params", params), earlier.get("params", {}))
    if values["standardise"] and runner.encoder.kind in ("vector", "parts"):
        runner.encoder = runner.encoder.standardised(_random_inputs(runner, seed))
    if network is None:
        network = (
            "convolutional" if earlier.get("network") == "convolutional" else _default_network(cls, runner.encoder)
        )
    has_background = values["standardise"] and kind == "screen" and network == "dueling"
    screens = _random_inputs(runner, seed)[::10] if has_background else None
    demonstrations = [] if expert is None else read_expert(expert, runner)
    settings: dict[str, Any] = {
        "method": cls.name,
        **runner.env_factory.origin,
        "task_has_name": runner.env_factory.has_name,
        "wrappers": runner.env_factory.wrappers,
        "atari": runner.env_factory.atari_protocol(runner.env),
    }
    settings |= {"has_earlier_defaults": True} if earlier else {}
    settings |= {"params": {public_name(name): value for name, value in values.items()}, "seed": seed}
    settings |= _schedule(cls, runner, kind, _budget(steps, seconds), target, check_every, check_episodes)
    settings |= {"network": _source_name(network), "expert": _source_name(expert)}
    settings["expert_steps"] = sum(len(trajectory.actions) for trajectory in demonstrations)
    unit = "seconds" if "seconds" in settings else "steps"
    algorithm = cls(runner, values, Budget(unit, settings[unit], lambda: runner.steps), seed)
    algorithm.prepare(_builder(cls, network, runner.encoder, seed, device, screens), demonstrations)
    trainer = AgentTrainer(algorithm, settings, path)
    resumed = trainer.resume(overwrite)
    with _torch_threads(workers, emulating=values.get("envs", 1) > 1 and bool(runner.env_factory.plain_atari_game())):
        if demonstrations and not resumed:
            trainer.imitate(demonstrations)
        trainer.run(watch)
        training = trainer.result()
    for each in (runner, *runner.copies):
        runner.env_factory.close(each.env)
    if path:
        (training.agent if _is_file(path) else training).save(path, overwrite=overwrite)
        trainer.remove_checkpoint()
    return training


def algorithm_class(name: object) -> type[Algorithm]:
    spelt = dashed(name)
    if (spelt := _ALIASES.get(spelt, spelt)) not in ALGORITHMS:
        raise unknown_name("method", name, ALGORITHMS)
    return ALGORITHMS[spelt]


def _is_file(path: Path) -> bool:
    return path.suffix.casefold() == ".safetensors"


def _checked_out(path: Path, overwrite: bool) -> Path:
    return (check_file if _is_file(path) else check_folder)(path, overwrite=overwrite).resolve()


def _observation_kind(encoder: ObservationEncoder) -> str:
    if encoder.kind == "image":
        return "screen" if min(encoder.shape[1:]) >= MIN_SCREEN_SIDE else "grid"
    return "state" if encoder.kind == "state" else "vector"


def _earlier_release(out: Path | None, cls: type[Algorithm], task: str) -> dict[str, Any]:
    """Returns the settings in a checkpoint of version 1 or 2, whose run goes on under the defaults that it had."""
    notes = read_notes(checkpoint_of(out)) if out else {}
    if cls is not DQN or "agent" not in notes or "run" not in notes:
        return {}
    settings = notes["settings"]
    if notes["agent"]["format_version"] > 2 and not settings.get("has_earlier_defaults"):
        return {}
    is_same_run = (settings["method"], settings["task"]) == (cls.name, task)
    return settings | {"params": settings["params"] | EARLIER_PARAMS} if is_same_run else {}


def _parameter_values(
    cls: type[Algorithm],
    runner: EnvRunner,
    kind: str,
    preset: str | None,
    params: Mapping[str, Any],
    earlier: Mapping[str, Any],
) -> dict[str, Any]:
    if preset is not None and preset not in cls.presets:
        raise unknown_name(f"preset of {cls.name}", preset, cls.presets)
    defaults = {"clip_rewards": runner.env_factory.atari, **earlier}
    values = cls.settings(kind, defaults | dict(cls.presets[preset] if preset else {}), params)
    if "envs" in values:
        values["envs"] = possible_size(runner, values["envs"], insist="envs" in map(dashed, params))
    return values


def _budget(steps: Any, seconds: Any) -> dict[str, float]:
    if seconds is None:
        return {} if steps is None else {"steps": check_count("steps", steps)}
    if steps is not None:
        raise InputError("give a budget of steps or of seconds, not both")
    if check_number("seconds", seconds) <= 0:
        raise InputError(f"seconds must be above 0, not {seconds:g}")
    return {"seconds": float(seconds)}


def _schedule(
    cls: type[Algorithm], runner: EnvRunner, kind: str, budget: dict[str, float], target: Any, every: Any, episodes: Any
) -> dict[str, Any]:
    if not budget and target is None and runner.env_factory.mdp is None:
        target = runner.env_factory.threshold
    steps = cls.default_steps[kind]
    if kind == "state":
        steps = steps // 10 if runner.encoder.size < 10 else steps * 5 if runner.encoder.size > 100 else steps
    if "seconds" in budget:
        interval = budget["seconds"] / 20
    else:
        steps = int(budget.setdefault("steps", steps))
        interval = max(1, min(steps // 20, max(2500, steps // _MOST_EVALUATIONS[kind])))
    return budget | {
        "target": None if target is None else check_number("target", target),
        "check_every": interval if every is None else check_count("check_every", every),
        "check_episodes": check_count("check_episodes", _EVALUATION_EPISODES[kind] if episodes is None else episodes),
    }


def _random_inputs(training: EnvRunner, seed: int) -> np.ndarray:
    """Returns the inputs seen under random actions, by which later ones are standardised."""
    env = training.env
    with contextlib.suppress(UncopyableError):
        env = copy_environment(env)
    return EnvRunner(training.env_factory, env=env).play_randomly(seed)


def _default_network(cls: type[Algorithm], encoder: ObservationEncoder) -> str:
    return cls.network_for_images if encoder.kind == "image" else "perceptron"


def _builder(
    cls: type[Algorithm], network: Any, encoder: ObservationEncoder, seed: int, device: str, screens: np.ndarray | None
) -> NetworkBuilder:
    """A module instance cannot also be the critic, which then gets the default network."""
    actor = load_object(network) if isinstance(network, str) and names_python_file(network) else network
    check_device(actor, device)
    critic = _default_network(cls, encoder) if hasattr(actor, "state_dict") and not isinstance(actor, type) else actor

    def make(hidden: Sequence[int], outputs: int, role: str) -> Approximator:
        network_seed = int(seeded_generator(seed, role).integers(2**62))
        built = build_network(actor if role == "actor" else critic, encoder, hidden, outputs, network_seed, device)
        if screens is not None:
            built.set_background(screens)
        return built

    return make


def _source_name(source: Any) -> str | None:
    if source is None or isinstance(source, str | os.PathLike):
        return None if source is None else Path(source).name
    return getattr(source, "__name__", type(source).__name__)


def _torch_threads(workers: int | None, *, emulating: bool) -> contextlib.AbstractContextManager[None]:
    """Set PyTorch's number of threads inside the block. The perceptron always uses one.

    By default ALE's emulators are left a core, since PyTorch's threads spin while they wait for each other.
    """
    count = None if workers is None else check_count("workers", workers)
    if (torch := sys.modules.get("torch")) is None:
        return contextlib.nullcontext()
    from caudate.networks.devices import torch_threads

    return torch_threads(count or max(1, torch.get_num_threads() - emulating))
