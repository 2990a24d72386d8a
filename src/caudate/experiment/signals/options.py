"""The keywords `signals` and `nuisance`, and the names of the signals' parameters.

A signal's parameters begin with its name, as dopamine_gain does. Where the rest is a parameter of the learner, as in
dopamine_alpha, the signal follows a copy of the learner that has that value.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from caudate.core.errors import InputError
from caudate.tables.names import as_names


class SignalOptions(NamedTuple):
    quantities: Mapping[str, str]
    """For each column."""
    nuisance: tuple[str, ...]

    def owner(self, parameter: str) -> tuple[str | None, str]:
        """The name of the signal that a parameter belongs to, if any, and the rest of its name."""
        parameter = str(parameter).replace("-", "_")
        owners = [name for name in map(signal_name, self.quantities) if parameter.startswith(f"{name}_")]
        owner = max(owners, key=len, default=None)
        return owner, parameter[len(owner) + 1 :] if owner else parameter

    def own(self, name: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
        """The items that are one signal's, without its name; or for None, those that are no signal's."""
        return {rest: value for key, value in given.items() for owner, rest in [self.owner(key)] if owner == name}


def signal_options(signals: Any, nuisance: str | Iterable[str] | None) -> SignalOptions | None:
    if signals is not None and not hasattr(signals, "keys"):
        raise InputError("signals= ties each column to a quantity, as in signals={'dopamine': 'prediction_error'}")
    quantities = {
        str(column).strip(): str(each).strip() for column, each in dict({} if signals is None else signals).items()
    }
    nuisance = tuple(dict.fromkeys(as_names(nuisance)))
    if nuisance and not quantities:
        raise InputError("nuisance= adjusts a recorded signal, so it needs signals=")
    return SignalOptions(quantities, nuisance) if quantities else None


def signal_name(column: str) -> str:
    """One word: "dF/F (z)" becomes dF_F_z."""
    return re.sub(r"\W+", "_", column).strip("_") or "signal"
