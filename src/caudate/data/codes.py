"""Decoding the cells of a trial file as options, missed trials and rewards."""

import re
from collections.abc import Sequence

import numpy as np

from caudate.core.errors import InputError
from caudate.core.files import name_order
from caudate.core.words import TRUTHS
from caudate.tables.cells import MISSING, as_number, folded, is_number, key, label
from caudate.tables.table import Table

_MAX_OPTIONS = 1000
_MISSES = MISSING | {"miss", "missed", "timeout", "time out", "too slow", "too late"}
_POSSIBLE_MISSES = {"noresponse", "noresp", "nr", "omission", "omit", "nochoice", "late", "-", "?"}
_GO = {
    "go",
    "approach",
    "press",
    "pressed",
    "respond",
    "response",
    "lick",
    "act",
    "play",
    "accept",
    "space",
    "yes",
    "true",
}
_NO_GO = {"withhold", "withheld", "wait", "stop", "hold", "avoid", "pass", "skip", "reject", "no", "false"}
_NO_GO |= {prefix + word for prefix in ("no", "not", "non") for word in _GO}
_FEW_OPTIONS = 10


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[at] for at in range(min(len(names), 12)))
    return shown + (f", ... ({len(names):,} in all)" if len(names) > 12 else "")


def identity(name: str) -> str:
    """The form in which cells are compared: "Left." equals "left", and "1.0" equals "1"."""
    return folded(label(name))


def natural_order(name: str) -> tuple:
    """A sort key: numbers by size, then words, in which "s2" comes before "s10"."""
    if is_number(name):
        return 0, as_number(name), name
    return 1, name_order(name), name


def ordered_labels(table: Table, column: str, missing: frozenset[str] = MISSING) -> tuple[np.ndarray, list[str]]:
    """As `Table.labels`, with the names sorted and no-go before go."""
    codes, names = table.labels(column, missing=missing)
    distinct = {identity(name): name for name in reversed(names)}.values()
    return recoded(codes, names, sorted(distinct, key=lambda name: (key(name) not in _NO_GO, natural_order(name))))


def go_rank(name: str) -> int:
    """-1 for a word that means no-go, 1 for one that means go, and otherwise 0."""
    return (key(name) in _GO) - (key(name) in _NO_GO)


def recoded(codes: np.ndarray, names: Sequence[str], order: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Turn indices into `names` into indices into `order`. A name that it lacks gets -2, and -1 stays -1."""
    places = {identity(name): at for at, name in enumerate(order)}
    return np.array([places.get(identity(name), -2) for name in names] + [-1])[codes], list(order)


def miss_codes(missed: Sequence[str]) -> frozenset[str]:
    return _MISSES | set(map(identity, missed))


def choices(
    table: Table, column: str, rewards: np.ndarray, options: Sequence[str], missed: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """Each row's option, or -1 for a miss, and the options' names."""
    if options:
        return _listed_choices(table, column, options, missed)
    codes, names = ordered_labels(table, column, miss_codes(missed))
    if names and "." not in missed and all(len(name) == 1 and not name.isdigit() for name in names):
        codes, names = ordered_labels(table, column, miss_codes(missed) - {"."})  # Among keys, it is a key too.
    if not names:
        raise InputError(f"{table.name}: the column {column!r} holds no choice")
    if len(names) > _MAX_OPTIONS:
        raise InputError(f"{table.name}: the column {column!r} has {len(names):,} values, too many to be choices")
    best = np.nanmax(rewards[codes >= 0], initial=-np.inf)
    worst, n_choices = np.nanmin(rewards[codes >= 0], initial=best), int(np.sum(codes >= 0))
    for at, name in enumerate(names if len(names) > 2 else ()):
        own, others = rewards[codes == at], [*names[:at], *names[at + 1 :]]
        is_a_mean = len(own) == 1 and is_number(name) and not name.isdigit() and all(map(str.isdigit, others))
        if is_a_mean or _may_be_a_miss(name, others, own, best) or _is_stray(own, len(names), n_choices, worst):
            code = name if re.fullmatch("0|-?[1-9][0-9]*", name) else repr(name)
            advice = f"give missed={code} if it is a miss, or options={','.join(names[:12])!r} if it is an option"
            table.refuse(codes == at, column, f"could be a missed trial or an option; {advice}")
    if len(names) > 2 and all(re.fullmatch("[0-9]", name) for name in names):
        every = [str(code) for code in range(int(names[0]), int(names[-1]) + 1)]
        if len(every) == len(names) + 1:
            raise InputError(
                f"{table.name}: nobody chose {min(set(every) - set(names))} in the column {column!r}; give "
                f"options={','.join(every)!r} if it was an option, and otherwise options={','.join(names)!r}"
            )
    return codes, names


def _listed_choices(
    table: Table, column: str, options: Sequence[str], missed: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """An option such as "none" stands for every empty cell, since withholding a response is often saved so."""
    known = list(map(identity, options))
    if len(set(known) - set(map(identity, missed))) < len(known):
        raise InputError(f"options= and missed= may name each code only once, but have {listed([*options, *missed])}")
    codes, names = recoded(*table.labels(column, missing=()), [label(name) for name in options])
    unanswered = matches(table, column, sorted(miss_codes(missed)))
    table.refuse(
        (codes < 0) & ~unanswered, column, f"is not one of the options {listed(names)}; for a miss, give missed="
    )
    if withheld := [at for at, name in enumerate(known) if name in MISSING - {"."}]:
        codes[(codes < 0) & matches(table, column, sorted(MISSING - set(map(identity, missed))))] = withheld[0]
    return codes.clip(-1), names


def _may_be_a_miss(name: str, others: list[str], rewards: np.ndarray, best: float) -> bool:
    """Labs mark misses with -1, 99, 0 or a word. The last two are options if their reward varies, or is the best."""
    paid = rewards[~np.isnan(rewards)]
    numbers = [as_number(other) for other in others if is_number(other)]
    if not len(paid) or key(name) in _POSSIBLE_MISSES:
        return True
    never_pays = paid.min() == paid.max() < best
    if not is_number(name):
        return never_pays and len(numbers) == len(others)
    code = as_number(name)
    if code < 0:
        return min(numbers, default=0) >= 0 or code < min(numbers) - 2
    if re.fullmatch("9+", name) and code - 1 not in numbers:
        return True
    return never_pays and (code == 0 or not numbers)


def _is_stray(rewards: np.ndarray, n_options: int, n_choices: int, worst: float) -> bool:
    """Among a few options, a slip or an invalid response is chosen very seldom, or seldom and to no avail."""
    share = len(rewards) * n_options / n_choices  # 1 if all were chosen equally often.
    never_pays = np.nanmax(rewards) <= max(worst, 0) and np.nanmin(rewards) == np.nanmax(rewards)
    return n_options <= _FEW_OPTIONS and share < (0.2 if never_pays else 0.03)


def check_one_coding(table: Table, column: str, action: np.ndarray, names: list[str], subject: np.ndarray) -> None:
    """Two options coded 0 and 1 for some subjects, and 1 and 2 or L and R for others, would be read as more."""
    if not 2 < len(names) <= _FEW_OPTIONS:
        return
    counts = np.zeros((subject.max() + 1, len(names) + 1), int)
    np.add.at(counts, (subject, action), 1)
    used = counts[:, :-1] > 0
    tried = used[(counts[:, :-1].sum(axis=1) >= 5 * len(names)) & (used.sum(axis=1) > 1)]
    sets = np.unique(tried, axis=0)
    shifted = (np.diff(sets, prepend=False, append=False).sum(axis=1) == 2).all()
    apart = (sets.sum(axis=0) <= 1).all()
    if len(sets) > 1 and (shifted or apart) and not used.all(axis=1).any() and len(set(sets.sum(axis=1))) == 1:
        one, other = (listed(np.array(names)[each].tolist()) for each in sets[:2])
        raise InputError(
            f"{table.name}: in the column {column!r} some subjects have {one} and others {other}; use one set of "
            f"codes, or give options={','.join(names)!r} if these are all different options"
        )


def amounts(table: Table, column: str, missed: Sequence[str] = ()) -> np.ndarray:
    """A column as numbers, with NaN for a miss. True and false are 1 and 0."""
    if (values := table.numbers_or_none(column, missing=miss_codes(missed))) is not None:
        return values
    codes, names = table.labels(column, missing=_MISSES)
    if all(name.casefold() in TRUTHS for name in names):
        return np.array([float(TRUTHS[name.casefold()]) for name in names] + [np.nan])[codes]
    return table.numbers(column, missing=miss_codes(missed))  # Raises, and names the cell.


def matches(table: Table, column: str, values: Sequence[str]) -> np.ndarray:
    """Whether each row's cell is one of the values."""
    codes, names = table.labels(column, missing=())
    return np.isin(list(map(identity, names)), list(map(identity, values)))[codes]
