"""Importing the optional dependencies, with a one-line error where one is missing."""

import functools
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from caudate.core.errors import InputError, user_code_error

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_DISTRIBUTIONS = {"cv2": "opencv-python-headless", "distributed": "dask"}
"""The name under which an extra declares a module, where that differs from the module's own."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras; refuse one that is missing, unsuitable or broken."""
    # Double quotes are the only ones that bash, cmd and PowerShell all read.
    advice = f'with caudate\'s environment active, run in its folder: pip install ".[{extra}]"'
    package = module.partition(".")[0]
    if mismatch := _version_mismatch(_DISTRIBUTIONS.get(package, package.replace("_", "-")), extra):
        raise InputError(f"{mismatch}; {advice}")
    try:
        return importlib.import_module(module)
    except Exception as error:  # A library that does not suit its neighbours may raise anything.
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            raise InputError(f"{package} is not installed; {advice}") from None
        raise user_code_error(f"{package} is installed but cannot be imported", error) from error


def _version_mismatch(distribution: str, extra: str) -> str | None:
    """How the installed release differs from what the extra declares, if it does."""
    from importlib import metadata

    try:
        installed, specifiers = metadata.version(distribution), _declared(distribution, extra)
    except metadata.PackageNotFoundError:
        return None
    for wanted in specifiers:
        if not wanted.contains(installed, prereleases=True):
            return f"{distribution} {installed} is installed, and caudate needs {distribution}{wanted}"
    return None


@functools.cache
def _declared(distribution: str, extra: str) -> "list[SpecifierSet]":
    """The releases of a distribution that one of caudate's extras allows."""
    from importlib import metadata

    from packaging.requirements import Requirement

    return [
        wanted.specifier
        for wanted in map(Requirement, metadata.requires("caudate") or [])
        if wanted.name == distribution and wanted.marker and wanted.marker.evaluate({"extra": extra})
    ]
