"""The commands that train agents and let them act: `train METHOD` and `act`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from caudate.cli.options import (
    Command,
    Json,
    Overwrite,
    OverwriteRecord,
    Seed,
    Set,
    Task,
    TaskSet,
    Workers,
    assignments,
    count_option,
)
from caudate.cli.output import note, noting_checkpoint, reporting, show
from caudate.core.files import real_path

if TYPE_CHECKING:
    from caudate.core.result import Result

Network = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="perceptron, convolutional, dueling, or a PyTorch FILE.py:NAME.  [default: to suit]"
    ),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="Where a PyTorch network runs: auto, cpu, cuda, cuda:1.")]


def _trainer(method: str, description: str) -> Command:
    def train(
        task: Task,
        steps: Annotated[int | None, count_option("Train for this many steps.  [default: to suit the task]")] = None,
        seconds: Annotated[float | None, typer.Option(metavar="N", help="Or train for this many seconds.")] = None,
        target: Annotated[
            float | None,
            typer.Option(
                metavar="X",
                help="Stop once the mean return is reliably above this.  [default: Gymnasium's, if no budget]",
            ),
        ] = None,
        params: Set = None,
        preset: Annotated[str | None, typer.Option(metavar="NAME", help="For dqn, rl-zoo.")] = None,
        task_settings: TaskSet = None,
        check_every: Annotated[
            int | None, count_option("Steps, or with --seconds seconds, between evaluations.")
        ] = None,
        check_episodes: Annotated[int | None, count_option("Episodes in each evaluation.")] = None,
        expert: Annotated[
            Path | None, typer.Option(metavar="FILE", help="First imitate these transitions, from a .npz file.")
        ] = None,
        network: Network = None,
        device: Device = "auto",
        seed: Seed = 0,
        workers: Workers = None,
        out: Annotated[
            Path | None,
            typer.Option(metavar="FOLDER", help="Save the agent and its report here; or the agent as X.safetensors."),
        ] = None,
        overwrite: Overwrite = False,
        as_json: Json = False,
    ) -> object:
        options: dict[str, Any] = {"params": assignments(params), "preset": preset, "expert": expert}
        options |= {"task_settings": assignments(task_settings, "--task-set"), "network": network, "device": device}
        options |= {"steps": steps, "seconds": seconds, "target": target}
        options |= {"check_every": check_every, "check_episodes": check_episodes}
        return _train(method, task, out, as_json, seed=seed, workers=workers, overwrite=overwrite, **options)

    train.__doc__ = f"""{description}

    `caudate list {method}` shows what can be set. If a run with --out is stopped, the same command goes on."""
    return train


def _train(method: str, task: str, out: Path | None, as_json: bool, **options: Any) -> "Result":
    from caudate.deep.api import train_agent

    with noting_checkpoint(out and real_path(out)):
        training = train_agent(method, task, out=out, watch=note, **options)
    show(training, as_json)
    note(f"Saved: {out}" if out else "The agent was not saved; --out FOLDER keeps it, with a report.")
    return training


dqn = _trainer("dqn", "Learn action values with a network, by deep Q-learning.")
reinforce = _trainer("reinforce", "Search for a policy by REINFORCE with a baseline.")
actor_critic = _trainer("neural-actor-critic", "Search for a policy with a neural actor and critic.")
evolution = _trainer("evolution", "Search for a policy by evolution, with CMA-ES.")


@reporting
def act(
    agent: Annotated[
        str,
        typer.Argument(metavar="[AGENT]", help="What `caudate train` saved, or its checkpoint; or shipped, for Pong."),
    ] = "shipped",
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="By default, the one it was trained on.")] = None,
    episodes: Annotated[int | None, count_option("Episodes to play.  [default: 100, or 3 of Atari]")] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the transitions to this new .npz file, for --expert.")
    ] = None,
    task_settings: TaskSet = None,
    network: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your PyTorch module, if it was trained with one.")
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    overwrite: OverwriteRecord = False,
) -> "Result":
    """Let a trained agent act in fresh episodes."""
    import caudate as cd

    loaded, changes = cd.load_agent(agent, network=network, device=device), assignments(task_settings, "--task-set")
    return cd.run_agent(
        loaded, task, episodes=episodes, seed=seed, task_settings=changes, record=record, overwrite=overwrite
    )
