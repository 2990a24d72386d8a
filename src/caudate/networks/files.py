"""Networks on disk: safetensors files, which hold numbers and never code."""

import functools
import json
import os
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from caudate.core.checks import check_format
from caudate.core.errors import InputError
from caudate.core.files import check_readable, draft_of, move, replacing, user_path
from caudate.networks.perceptron import ACTIVATIONS, Network, layers, zero_network

FORMAT_VERSION = 1
Contents = tuple[Network | None, Mapping[str, Any], Mapping[str, np.ndarray]]
"""The fields of a `NetworkFile`, where the network is None if it is not a perceptron."""


class NetworkFile(NamedTuple):
    """A network, its notes (anything that JSON holds), and any arrays stored with it."""

    network: Network
    notes: Mapping[str, Any]
    extras: Mapping[str, np.ndarray]


def save_network(
    path: Path, network: Network | None, notes: Mapping[str, Any], extras: Mapping[str, np.ndarray] | None = None
) -> None:
    """Layer `l` is the tensor "layer.l", of (inputs + 1, outputs) with the biases last.

    A network that is not a perceptron is saved as None, with its weights among the `extras`.
    """
    tensors = {f"layer.{index}": matrix for index, matrix in enumerate(layers(network) if network else ())}
    tensors |= {f"extra.{name}": array for name, array in (extras or {}).items()}
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(tensors), "notes": notes}
    if network:
        header |= {"hidden": ACTIVATIONS[network.hidden], "output": ACTIVATIONS[network.output]}
    with replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode  # The library would make the file private.
        # It also writes under a name of its own, which in this folder can be told from others' files after a kill.
        (folder := draft_of(draft.with_name(path.name))).mkdir()
        try:
            safetensors.numpy.save_file(tensors, folder / "new", {"caudate": json.dumps(header)})  # It copies nothing.
            move(folder / "new", draft)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        draft.chmod(mode)


def load_network(file: str | os.PathLike[str]) -> NetworkFile:
    network, notes, extras = load_contents(file)
    if network is None:
        raise InputError(f"{file} holds a network that is not a perceptron")
    return NetworkFile(network, notes, extras)


def read_notes(path: Path) -> dict[str, Any]:
    """Returns a file's notes without reading its tensors; none if `load_contents` would refuse it for its header."""
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as content:
            return dict(_header(path, content.metadata() or {})["notes"])
    except (OSError, LookupError, ValueError, safetensors.SafetensorError):
        return {}


def load_contents(file: str | os.PathLike[str]) -> Contents:
    path = user_path(file)
    check_readable(path, expansion=1)
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as content:
            header = _header(path, content.metadata() or {})
            tensors = {name: content.get_tensor(name) for name in content.keys()}  # noqa: SIM118
        if header["checksum"] != _checksum(tensors):
            raise InputError(f"{path} is damaged: its weights do not match their checksum")
        extras = {name.removeprefix("extra."): array for name, array in tensors.items() if name.startswith("extra.")}
        matrices = [tensors[f"layer.{index}"] for index in range(len(tensors) - len(extras))]
        return _assemble(path, matrices, header) if matrices else None, dict(header["notes"]), extras
    except InputError:
        raise
    except safetensors.SafetensorError:
        raise InputError(f"{path} is not a whole network file: it was cut short, or is of another kind") from None
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: its description does not match its contents") from None


def _header(path: Path, metadata: Mapping[str, str]) -> dict[str, Any]:
    if "caudate" not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a network that caudate saved")
    header = json.loads(metadata["caudate"])
    check_format(path, header["format_version"], FORMAT_VERSION)
    return header


def _assemble(path: Path, matrices: list[np.ndarray], header: Mapping[str, Any]) -> Network:
    sizes = [len(matrices[0]) - 1, *(matrix.shape[1] for matrix in matrices)]
    network = zero_network(sizes, header["hidden"], header["output"])
    for layer, matrix in zip(layers(network), matrices, strict=True):
        layer[:] = matrix.reshape(layer.shape)
    if not np.isfinite(network.weights).all():
        raise InputError(f"{path} holds weights that are not finite numbers")
    return network


def _checksum(tensors: Mapping[str, np.ndarray]) -> int:
    return functools.reduce(lambda crc, name: zlib.crc32(tensors[name].data, crc), sorted(tensors), 0)
