"""What models of a choice and its time share: non-decision time, outliers, deadlines and missing times."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from caudate.core.compile.dual import plain
from caudate.core.compile.exponential import exp_term
from caudate.core.errors import InputError
from caudate.core.fields import Parameter
from caudate.learners.observations.protocol import Observation, Setting
from caudate.learners.protocol import Transition

_STEP, _MAX_STEPS = 0.125, 240
"""Of the quadrature, in log time."""
_NEVER = 1e-300  # Keeps a logarithm and its partials finite.
_LATE = 0.05  # Seconds by which a screen's refresh may put off a deadline.
_MANY_SECONDS = 50.0  # Beyond this, a setting was probably meant in milliseconds.
_MIN_CROWD = 5
"""This many times within 5% of the longest show that something cut them off."""


class TimedChoice(Observation):
    """A choice and its reaction time. A subclass writes the first three methods, and gets the rest.

    An outlier is any of the options, at any time within the window (Ratcliff and Tuerlinckx 2002).
    """

    column, includes_choice, scores_misses = "rt", True, True
    non_decision = Parameter(0.3, 0, math.inf, "seconds spent on perceiving and moving", usual=(0, 1))
    outliers = Parameter(0.02, 0, 1, "probability of a random response at a random time", free=False, usual=(0, 0.3))
    window = Setting(5.0, 1e-3, "seconds over which outliers are spread")
    deadline = Setting(0.0, 0, "seconds after which a trial is missed; 0 for no deadline")
    _time_powers: Mapping[str, float] = {}
    """Parameters whose ranges were written for times near a second, and the power of the time that each scales with."""

    def decision_terms(self, t: Transition, time: float) -> tuple[float, float]:
        """Return (a, b), where the density of deciding on `t.action` after this time is exp(−a) / b."""
        raise NotImplementedError

    def draw_decision(self, t: Transition) -> tuple[int, float]:
        """Draw an action and the time that deciding on it takes, which is infinite if it never ends."""
        raise NotImplementedError

    def probability_undecided(self, t: Transition, time: float) -> float:
        """The probability that no option has been chosen after this time."""
        raise NotImplementedError

    def probability_decided(self, t: Transition, limit: float) -> float:
        """The probability of deciding on `t.action` within a time, which may be infinite."""
        return self.integrated_density(t, limit)

    def integrated_density(self, t: Transition, limit: float) -> float:
        """By the trapezoid rule in log s, outwards from s = 0.5, where the time is limit (1 − exp(−s / limit))."""
        total = 0.0
        for direction in (1, -1):
            for step in range(direction < 0, _MAX_STEPS):
                s = 0.5 * math.exp(direction * step * _STEP)
                time = s if limit == math.inf else -limit * math.expm1(-s / limit)
                excess, factor = self.decision_terms(t, time)
                term = s * math.exp(-excess if limit == math.inf else -excess - s / limit) / factor
                total += term
                if term < 1e-13 * total:
                    break
        return _STEP * total

    def log_density(self, t: Transition, value: float) -> float:
        excess, factor = self.density_terms(t, value)
        return -excess - math.log(factor)

    def density_terms(self, t: Transition, value: float) -> tuple[float, float]:
        n_offered = self.count_offered(t.offered)
        if n_offered < 2 or (t.action < 0 and self.deadline == 0.0):
            return 0.0, 1.0
        if t.action < 0 or math.isnan(value):
            return -math.log(self.probability_without_time(t, n_offered)), 1.0
        excess, factor = math.inf, 1.0
        if value > self.non_decision:
            excess, factor = self.decision_terms(t, value - self.non_decision)
        if self.outliers == 0.0:
            return excess, factor
        floor = self.outliers * (1.0 / (n_offered * plain(self.window)))
        return 0.0, factor / ((1.0 - self.outliers) * exp_term(-excess) + floor * factor)

    def probability_without_time(self, t: Transition, n_offered: int) -> float:
        """That of a miss, or of a choice at any time before the deadline."""
        limit = self.deadline - self.non_decision if self.deadline > 0.0 else math.inf
        in_time = min(plain(self.deadline / self.window), 1.0) if self.deadline > 0.0 else 1.0
        if t.action < 0:
            usual, outlying = self.probability_undecided(t, limit) if limit > 0.0 else 1.0, 1.0 - in_time
        else:
            usual, outlying = self.probability_decided(t, limit) if limit > 0.0 else 0.0, in_time / n_offered
        return (1.0 - self.outliers) * usual + self.outliers * outlying + _NEVER

    def sample(self, t: Transition) -> tuple[int, float]:
        if self.count_offered(t.offered) < 2:
            return self.random_option(t), math.nan
        if self.uniform() < self.outliers:
            action, time = self.random_option(t), self.window * self.uniform()
        else:
            action, time = self.draw_decision(t)
            time += self.non_decision
        if 0.0 < self.deadline < time:
            return -1, math.nan
        return (action, time) if time < math.inf else (self.random_option(t), math.nan)

    def random_option(self, t: Transition) -> int:
        drawn, count = 0, 0
        for action in range(self.n_actions):
            if t.offered[action]:
                count += 1
                drawn = action if self.uniform() * count < 1.0 else drawn
        return drawn

    @classmethod
    def suit(cls, values: np.ndarray, trials: Any) -> Mapping[str, tuple[float, ...]]:
        """A deadline is inferred where there are misses, and the longest times crowd against a limit."""
        timed = ~np.isnan(values)
        times, n_missed = values[timed], np.count_nonzero(~trials.answered)
        by_subject = np.split(times, np.flatnonzero(np.diff(trials.session[timed])) + 1)
        early = np.array([np.quantile(each, 0.1) for each in by_subject])
        crowd = np.count_nonzero(times > 0.95 * times.max())
        is_cut_off = n_missed and trials.single_steps and crowd >= max(_MIN_CROWD, 0.02 * n_missed)
        pace, scaled = 4.0 ** round(math.log(max(np.median(times), 1e-3), 4)), {}
        for name, power in cls._time_powers.items():
            if isinstance(declared := getattr(cls, name), Parameter) and declared.usual:
                ends = np.outer(declared.usual, [1, pace**power])  # A range only widens: some subjects are far slower.
                scaled[name] = declared.default * pace**power, float(ends.min()), float(ends.max())
        return scaled | {
            "non_decision": (0.6 * float(np.median(early)), 0.0, float(f"{max(1.1 * early.max(), 0.01):.2g}")),
            "window": (float(f"{max(1.25 * np.quantile(times, 0.999), 0.01):.2g}"),),
            "deadline": (math.ceil(1000 * times.max()) / 1000 if is_cut_off else 0.0,),
        }

    @staticmethod
    def check(values: np.ndarray | None, trials: Any, settings: Mapping[str, Any]) -> None:
        deadline, longest = np.max(settings["deadline"]), 0.0 if values is None else np.nanmax(values, initial=0.0)
        is_recorded = values is not None and (values < longest).any()  # A design to simulate may have no times.
        for name in ("non_decision", "deadline"):
            if is_recorded and (seconds := np.max(settings[name])) > max(_MANY_SECONDS, 20 * longest):
                raise InputError(f"{name} is in seconds, and is {seconds:g}, yet no response took over {longest:g} s")
        if not deadline:
            return
        if values is None:
            raise InputError("a task has no missed trials, so it takes no deadline; simulate_trials can have one")
        if not trials.single_steps:
            raise InputError("a deadline needs trials of one choice each, since a miss does not say at which it came")
        if longest > deadline + _LATE:
            raise InputError(f"the deadline is {deadline:g} s, yet a response took {longest:g} s")

    @staticmethod
    def null_log_likelihood(values: np.ndarray) -> float:
        """A log-normal distribution."""
        logs = np.log(np.maximum(values, 1e-3))
        return Observation.null_log_likelihood(logs) - logs.sum()
