"""`cut_trials`: from a continuous trace to a table with a row for each trial, as `read_signal` reads it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from caudate.core.checks import check_memory, check_number
from caudate.core.errors import InputError
from caudate.data.traces.trace import Trace
from caudate.tables.cells import key
from caudate.tables.names import as_names

_MAX_DELAY = 10.0
_MIN_LATE, _SAME_DELAY = 5, 0.05


def cut_trials(
    trace: Trace,
    cues: str | Sequence[str] = (),
    rewards: str | Sequence[str] = (),
    *,
    before: float = 1.0,
    after: float = 4.0,
    rate: float | None = None,
    max_delay: float | None = None,
) -> pd.DataFrame:
    """Cut a trace into trials. Each starts with a cue, or with a reward that no cue announced.

    Args:
        trace: What `read_trace` returns.
        cues: The events that are cues.
        rewards: The events that are rewards. Their sizes are in the events' column "size", or else 1.
        before: Seconds to keep before each trial's start.
        after: Seconds to keep after it.
        rate: Samples per second, each the mean over its interval; by default the trace's own.
        max_delay: A reward belongs to the last cue if it comes within this many seconds; by default 10.

    Returns:
        A row for each trial: `onset`, `cue`, `reward`, `delay`, `trial_type` in the design language, the other columns
        of its first event, and the samples from signal.1 on. Pass it to `read_signal` with `rate` and `start=-before`.

    Example:
        >>> import pandas as pd
        >>> light = pd.DataFrame({"signal": np.random.default_rng(0).normal(2, 0.01, 3000)})
        >>> trace = cd.read_trace(light, {"tone": [10, 30], "water": [12, 50]}, rate=50)
        >>> cd.cut_trials(trace, "tone", "water", rate=10)["trial_type"].tolist()
        ['(tone)+[size=1,delay=2]', '(tone)-[delay=2]', '+[size=1,at=0]']
    """
    if not isinstance(trace, Trace):
        raise InputError("cut_trials takes what read_trace returns")
    before, after = check_number("before", before, 0, 1e4), check_number("after", after, 0, 1e4)
    rate = trace.rate if rate is None else check_number("rate", rate, 1e-6, trace.rate * (1 + 1e-6))
    trials, n_samples = find_trials(trace, cues, rewards, max_delay)[0], max(round((before + after) * rate), 1)
    check_memory("the trials", 40 * len(trials) * n_samples, "lower rate=")
    # A sample stands for the interval around it, so the running sum at its end includes it.
    edges = trials["onset"].to_numpy()[:, None] - before + (np.arange(n_samples + 1) - 0.5) / rate
    ends = trace.start + (np.arange(len(trace.values) + 1) - 0.5) / trace.rate
    sums = np.interp(edges, ends, np.append(0, np.cumsum(trace.values)), np.nan, np.nan)
    samples = pd.DataFrame(np.diff(sums) * rate / trace.rate, columns=[f"signal.{k + 1}" for k in range(n_samples)])
    return pd.concat([trials, samples], axis=1)


def find_trials(
    trace: Trace, cues: str | Sequence[str], rewards: str | Sequence[str], max_delay: float | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns the trials, and each event's trial, which is −1 for one that is neither a cue nor a reward.

    Where a cue brings no reward, `delay` is the median of its others, or else of all cues', or else NaN.
    """
    events, longest = trace.events, _MAX_DELAY if max_delay is None else check_number("max_delay", max_delay, 0)
    is_cue, is_reward = (events["event"].isin(map(trace.event, as_names(each))).to_numpy() for each in (cues, rewards))
    if not (is_cue | is_reward).any():
        raise InputError(f"trials need cues= or rewards=, from among: {', '.join(events['event'].unique())}")
    if (is_cue & is_reward).any():
        raise InputError(f"{events['event'][is_cue & is_reward].iloc[0]!r} cannot be both a cue and a reward")
    times = events["time"].to_numpy()
    cue_rows = np.append(-1, np.flatnonzero(is_cue))
    last_cue = np.where(is_cue, np.arange(len(times)), cue_rows[np.searchsorted(times[is_cue], times, "right")])
    cued = (last_cue >= 0) & (times - times[last_cue] <= longest)
    if max_delay is None:
        paid = np.flatnonzero(is_reward & (last_cue >= 0))
        paid = paid[np.unique(last_cue[paid], return_index=True)[1]]
        _check_no_longer_delay(events.iloc[last_cue[paid]], times[paid] - times[last_cue[paid]])
    firsts, used = np.where(cued, last_cue, np.arange(len(times))), is_cue | is_reward
    starts, trial = np.unique(firsts[used]), np.full(len(times), -1)
    trial[used] = np.searchsorted(starts, firsts[used])

    given = pd.DataFrame({"size": _sizes(events, is_reward), "time": times[is_reward]}).groupby(trial[is_reward])
    table = pd.DataFrame({"onset": times[starts], "cue": events["event"].where(is_cue).to_numpy()[starts]})
    table["reward"] = given["size"].sum().reindex(table.index, fill_value=0.0)
    delays = given["time"].first().reindex(table.index) - table["onset"]
    usual = delays.groupby(table["cue"]).transform("median").fillna(delays[is_cue[starts]].median())
    table["delay"] = delays.fillna(usual)
    table["trial_type"] = list(map(_trial_type, table["cue"], table["reward"], table["delay"]))
    others = events.iloc[starts].drop(columns=["time", "event"]).reset_index(drop=True)
    taken = {*map(key, table), "signal"}
    return table.join(others.rename(columns=lambda name: f"recorded_{name}" if key(name) in taken else name)), trial


def _check_no_longer_delay(cues: pd.DataFrame, delays: np.ndarray) -> None:
    """Rewards that keep one distance from a cue are not uncued, and the cue has not brought an omission."""
    late = pd.Series(delays, cues["event"])[delays > _MAX_DELAY]
    for cue, own in late.groupby(level=0):
        usual = own[(own / own.median() - 1).abs() < _SAME_DELAY]
        if len(usual) >= max(_MIN_LATE, 0.75 * len(own)):
            raise InputError(
                f"{len(usual):,} rewards come about {own.median():.3g} s after {cue!r}; give "
                f"max_delay={int(usual.max()) + 1} if it announces them, and otherwise max_delay={_MAX_DELAY:g}"
            )


def _sizes(events: pd.DataFrame, is_reward: np.ndarray) -> np.ndarray:
    column = next((name for name in events if key(name) == "size"), None)
    return np.ones(is_reward.sum()) if column is None else event_numbers(events[is_reward], column)


def event_numbers(events: pd.DataFrame, column: str) -> np.ndarray:
    """A column in which each of these events needs a number."""
    numbers = pd.to_numeric(events[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(numbers).all():
        event = events[~np.isfinite(numbers)].iloc[0]
        raise InputError(f"{event['event']!r} at {event['time']:.6g} s has no number in the column {column!r}")
    return numbers


def _trial_type(cue: object, reward: float, delay: float) -> str:
    """Delays are rounded to 50 ms, so that jitter does not make every trial a type of its own."""
    if not isinstance(cue, str):
        return f"+[size={reward:g},at=0]"
    name, timing = re.sub(r"\W+", "_", cue), [] if np.isnan(delay) else [f"delay={max(round(delay * 20), 1) / 20:g}"]
    settings = ",".join([f"size={reward:g}"] * bool(reward) + timing)
    return f"({name}){'+' if reward else '-'}" + f"[{settings}]" * bool(settings)
