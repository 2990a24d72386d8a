"""The command `list`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from caudate.cli.options import Json
from caudate.cli.spelling import as_typed
from caudate.core.errors import unknown_name
from caudate.core.words import aligned, dashed

_NETWORK_METHODS = ("dqn", "reinforce", "neural-actor-critic", "evolution")


def list_names(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="learners, tasks, conditioning, observations, or one for its parameters."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the learners and tasks, or the parameters of one."""
    from caudate.core.export import to_json
    from caudate.learners.catalogue import CONDITIONING_MODELS, LEARNERS, OBSERVATIONS, learner_description
    from caudate.tasks.catalogue import TASKS, task_description

    catalogues: dict[str, Any] = {"learners": (LEARNERS, learner_description), "tasks": (TASKS, task_description)}
    catalogues["conditioning"] = (CONDITIONING_MODELS, learner_description)
    catalogues["observations"] = (OBSERVATIONS, learner_description)
    if name is not None and name.casefold() not in catalogues:
        first, *others = entries(name).values()
        print(to_json(first | {"also": others}) if as_json else "\n\n".join(map(_entry_text, [first, *others])))
        return
    wanted = {kind: held for kind, held in catalogues.items() if name is None or kind == name.casefold()}
    listed = {kind: {each: describe(each) for each in names} for kind, (names, describe) in wanted.items()}
    if as_json:
        print(to_json(listed))
        return
    for kind, described in listed.items():
        print(kind.capitalize(), _indented(described.items()), "", sep="\n")
    print("A task can also be gym:ID or a file, and either can be FILE.py:NAME. For parameters: caudate list NAME")


def entries(name: str) -> dict[str, dict[str, Any]]:
    """What a name stands for in each catalogue that has it: `two-step` is both a learner and a task."""
    from caudate.core.catalogue import names_python_file
    from caudate.core.fields import public_name, settable
    from caudate.learners.catalogue import (
        CONDITIONING_MODELS,
        LEARNERS,
        OBSERVATIONS,
        learner_description,
        load_observation,
        split_observations,
    )
    from caudate.learners.composition import assemble
    from caudate.tasks.catalogue import TASKS, task_description, task_parameters

    def declared(cls: type) -> dict[str, Any]:
        return {public_name(each): field for each, field in settable(cls).items()}

    spelt, found = dashed(name), {}
    if spelt in LEARNERS or names_python_file(name) or split_observations(name)[1]:
        found["learners"] = _entry(name, learner_description(name), declared(assemble(name)))
    if spelt in OBSERVATIONS:
        found["observations"] = _entry(name, learner_description(name), declared(load_observation(name)))
    if spelt in TASKS:
        found["tasks"] = _entry(name, task_description(spelt), task_parameters(spelt), "--task-set")
    if spelt in CONDITIONING_MODELS:
        from caudate.experiment.conditioning.model import ConditioningModel

        found["conditioning"] = _entry(name, learner_description(name), ConditioningModel(name).declared())
    if spelt in _NETWORK_METHODS:
        from caudate.deep.api import algorithm_class

        method = algorithm_class(spelt)
        found["networks"] = _entry(name, (method.__doc__ or "").partition("\n")[0], declared(method))
    if not found:
        kinds = ("learners", "tasks", "conditioning", "observations")
        known = [*kinds, *LEARNERS, *CONDITIONING_MODELS, *OBSERVATIONS, *TASKS, *_NETWORK_METHODS]
        raise unknown_name("name", name, known)
    return found


def _entry(name: str, description: str, declared: Mapping[str, Any], option: str = "--set") -> dict[str, Any]:
    parameters = [
        {"name": each, "default": field.default, "allowed": _allowed(field), "meaning": field.meaning}
        for each, field in declared.items()
    ]
    return {"name": name, "description": description, "option": option, "parameters": parameters}


def _entry_text(entry: dict[str, Any]) -> str:
    rows = [(row["name"], default_text(row["default"]), row["allowed"], row["meaning"]) for row in entry["parameters"]]
    table = f"Set with {entry['option']} NAME=VALUE:\n{_indented([('name', 'default', 'allowed', 'meaning'), *rows])}"
    return f"{entry['name']}: {entry['description']}\n\n{table if rows else 'It has no parameters.'}"


def _allowed(field: Any) -> str:
    from caudate.core.fields import Part

    if isinstance(field, Part):
        return "lesioned 0 to intact 1"
    if hasattr(field, "words"):
        return " | ".join(field.words)
    if isinstance(field.default, bool):
        return "true | false"
    if math.isinf(field.high):
        return "any" if math.isinf(field.low) else f"from {field.low:g}"
    return f"up to {field.high:g}" if math.isinf(field.low) else f"{field.low:g} to {field.high:g}"


def default_text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else as_typed(value)


def _indented(rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("  " + line for line in aligned(rows, str.ljust))
