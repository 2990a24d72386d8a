"""The on-disk cache of compiled kernels: one file for each, named by all that went into it."""

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from caudate.core.files import replacing
from caudate.core.fingerprint import fingerprint


def cache_folder() -> Path:
    """`CAUDATE_CACHE_DIR`, or the user's own cache folder: never a shared one, since the files are code."""
    return Path(os.environ.get("CAUDATE_CACHE_DIR") or platformdirs.user_cache_dir("caudate"))


class KernelCache(NullCache):
    """Where the folder cannot be read or written, kernels are compiled afresh in each process."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function = function
        self._options = options

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self._function, self._options)

    def _path(self, signature: Any, codegen: Any) -> Path:
        # Numba's settings change the machine code but are not in its own key.
        settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
        versions = (sys.version, numba.__version__, np.__version__, codegen.magic_tuple())
        layout = [getattr(kind, "fields", None) for kind in signature]
        key = repr((self._fingerprint, signature, layout, settings, versions)).encode()
        return cache_folder() / "kernels" / f"{self._function.__name__}-{hashlib.sha256(key).hexdigest()[:32]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            payload = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.lifted or compiled.library.has_dynamic_globals:
            return  # The code holds addresses that are good only in this process.
        with contextlib.suppress(OSError), replacing(self._path(signature, compiled.codegen)) as draft:
            draft.write_bytes(serialize.dumps(compiled._reduce()))
