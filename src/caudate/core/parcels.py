"""Packing a job for another machine, with the user's own code inside it. Parcels are never stored."""

import io
import pickle
import sys
import threading
from types import FunctionType
from typing import Any

from caudate.core.compile import register
from caudate.core.declared import Declared
from caudate.core.digest import cached_names, class_members, is_found_by_name
from caudate.core.errors import InputError, import_extra
from caudate.core.sources import is_users_file

cloudpickle: Any = import_extra("cloudpickle", "cluster")
_registry = threading.Lock()


def pack(*contents: object) -> list[bytes]:
    """A parcel for each. Modules that are not installed go whole, since a worker may lack them or hold older ones."""
    with _registry:
        modules = list(sys.modules.items())
        own = {name: each for name, each in modules if is_users_file(getattr(each, "__dict__", {}).get("__file__"))}
        sent = cloudpickle.list_registry_pickle_by_value()
        added = [module for name, module in own.items() if name == module.__name__ and name not in sent]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            return list(map(_parcel, contents))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"this study cannot be sent to workers: {error}") from error
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def unpack(parcel: bytes) -> Any:
    reader = pickle.Unpickler(io.BytesIO(parcel))
    content = reader.load()
    for function in reader.load():
        register(function, **function.rule_options)
    return content


def _parcel(content: object) -> bytes:
    packer = _Packer(file := io.BytesIO())
    packer.rules = []
    packer.dump(content)
    packer.dump(packer.rules)
    return file.getvalue()


class _Packer(cloudpickle.Pickler):
    rules: list[FunctionType]
    """The functions marked with `@rule`, which Numba must be told of again."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and hasattr(item, "rule_options"):
            self.rules.append(item)
        if isinstance(item, type):
            if issubclass(item, Declared) and not is_found_by_name(item):
                # cloudpickle would sort the declarations, and write them into any earlier copy of the class.
                return type(item), (item.__name__, item.__bases__, {}), class_members(item), None, None, _declare
        elif cached := cached_names(type(item)) & getattr(item, "__dict__", {}).keys():
            state = {name: value for name, value in vars(item).items() if name not in cached}
            return object.__new__, (type(item),), state
        return super().reducer_override(item)


def _declare(cls: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(cls, name, member)
