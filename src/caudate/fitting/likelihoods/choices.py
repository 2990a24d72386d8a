"""The likelihood of recorded choices under a learner: its own rules, replayed on dual numbers for the gradient."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from caudate.core.compile import kernel
from caudate.core.compile.diagnostics import readable_compile_errors
from caudate.core.compile.dual import padded_partials
from caudate.core.compile.memory import write_number
from caudate.core.compile.snapshot import is_users
from caudate.core.compile.spec import ClassSpec, RunArrays, shared_spec
from caudate.core.errors import InputError
from caudate.core.fields import Option, Parameter, by_declared_name, declarations, public_name
from caudate.core.provenance import source_files
from caudate.data.transitions import TransitionArrays, early_lengths, free_choices
from caudate.data.trial_columns import outcome_among_columns
from caudate.data.trials import Trials
from caudate.experiment.needs import draws_random_numbers
from caudate.experiment.replay.kernel import session_rule
from caudate.experiment.replay.payoffs import Payoffs, payoffs_of
from caudate.experiment.replay.rewards import RewardScale, with_initial
from caudate.experiment.replay.runner import check_elapsed, n_successors, replay_transitions
from caudate.experiment.replay.simulate_trials import predict_choices, simulate_choices
from caudate.experiment.replay.starts import Starts, starts_by_state
from caudate.experiment.replay.table import trial_table
from caudate.fitting.likelihoods.base import FreeParameter, Likelihood, LogLikelihoodFunction
from caudate.fitting.likelihoods.column_checks import check_columns
from caudate.fitting.likelihoods.conditions import carry_over_remarks, check_splits, is_outcome, split_by_levels
from caudate.fitting.likelihoods.observed import observed_values
from caudate.fitting.likelihoods.reward_checks import check_rewards
from caudate.learners.catalogue import learner_name, load_learner
from caudate.learners.composition import ADD_ONS, CHOICE_RULES, assemble, for_fitting
from caudate.learners.protocol import Transition, optional_member
from caudate.learners.regressors import Slope
from caudate.tasks.columns import FeatureSet

if TYPE_CHECKING:
    import pandas as pd

_MIN_PARTIALS = 4  # Four cost no more than two, and one compiled kernel then serves more fits.
_TRIALS_AT_ONCE = 200_000
_WORK_FOR_SECOND_KERNEL = 200_000  # Trials times free parameters.
_assembled = lru_cache(maxsize=256)(assemble)


class ChoiceLikelihood(Likelihood):
    """`named` are the parameters that the user named, which may bring in add-ons such as stickiness.

    A condition is one combination of the levels of the columns in `split`. Each has its own row of parameter values.
    """

    observation = "choice"

    def __init__(
        self,
        learner: Any,
        trials: Trials,
        params: Mapping[str, Any],
        named: Collection[str],
        split: Mapping[str, str],
        suffix: str = "",
    ) -> None:
        self.source, self.learner, self.named = learner, load_learner(learner), tuple(named)
        self.choice = differentiable_choice_rule(self.learner, self.named)
        self.rewards = RewardScale.of(trials)
        self._stranded_values = self.rewards.stranded_values(self.learner, trials)
        self.name, self.trials, cls = self.cls.name + suffix, trials, self.cls
        if roles := getattr(cls, "action_roles", None):
            self.remarks = ["Options: " + ", ".join(map("{} is {}".format, trials.action_names, roles))]
        if not CHOICE_RULES[self.choice].smooth:  # type: ignore[attr-defined]
            raise InputError(f"{self.name} chooses by the {self.choice} rule, which has no gradient to fit by")
        cls.check_task(trials)
        self.parameters = _fittable_parameters(cls)
        options = {public_name(name): each for name, each in declarations(cls, Option).items()}
        self.options = {name: each.check(name, params.get(name, each.default)) for name, each in options.items()}
        self.n_states, self.n_actions = trials.n_states, trials.n_actions
        self.n_successors = n_successors(trials.transitions)
        check_elapsed(self._spec(_MIN_PARTIALS), trials.transitions)
        if draws_random_numbers(self._spec(_MIN_PARTIALS)):
            raise InputError(
                f"{self.name} draws random numbers that the data do not record, so its choices have no likelihood "
                "that can be computed; it can be simulated, but not fitted"
            )
        self.subjects, self.n_observations, self._n_trials_in_all = trials.subjects, trials.n_choices, len(trials)
        check_rewards(trials)
        self.reward_scale, self.reward_magnitude = self.rewards.spread, self.rewards.magnitude
        self.offsets = self.rewards.offsets(self.adapted_learner, self.parameters, trials)
        self._for_rewards = self.rewards.defaults(self.parameters, self.offsets)
        observed = observed_values(cls, trials, self.parameters, params, self.named)
        self.scored, self.parameters = ("choices", *observed.scored), observed.parameters
        self.defaults, self.remarks = self._for_rewards | observed.defaults, [*self.remarks, *observed.remarks]
        self.null_log_likelihood = trials.chance + observed.null_log_likelihood
        if split:
            check_splits(self._spec(_MIN_PARTIALS), trials, split)
            self.remarks = [*self.remarks, *carry_over_remarks(trials, dict.fromkeys(split.values()))]
        whole, columns = trials.transitions_for(cls), dict.fromkeys(split.values())
        self._regressor_sds = check_columns(self._spec(_MIN_PARTIALS), trials, split)
        self.transitions, self._levels, self._conditions = split_by_levels(trials, whole, columns)

    @property
    def adapted_learner(self) -> Any:
        """The learner, given a parameter `initial` if it has none and its values must start within the rewards."""
        return with_initial(cast(Any, self.learner), self._stranded_values)

    @property
    def cls(self) -> Any:
        return for_fitting(_assembled(self.adapted_learner, self.named, self.choice))

    @property
    def payoffs(self) -> Payoffs:
        return payoffs_of(self.trials, self.cls, self._levels)

    @property
    def doubt(self) -> str | None:
        """Why other choices than the subjects' cannot be simulated on this design; None if they can."""
        if outcomes := [column for column in self._levels if is_outcome(self.cls, self.trials, column)]:
            return f"a parameter is split by {outcomes[0]!r}, which would change with them"
        if outcome := outcome_among_columns(self.cls, self.trials):
            return f"the model reads {outcome!r}, which would change with them"
        if declarations(self.learner, FeatureSet) and self.payoffs.unknown.any():
            return "what an option pays depends on its features, and only payoffs= can say how"
        if hasattr(self.learner, "_if_diverged"):
            return "the model may diverge after other outcomes"
        return self.payoffs.doubt

    def function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        return self.compiled(self.cls, fixed, free)[0]

    def value_function(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter]) -> LogLikelihoodFunction:
        """Compiling a second kernel pays only for a large model on many trials."""
        pays = len(free) > _MIN_PARTIALS and len(free) * self._n_trials_in_all > _WORK_FOR_SECOND_KERNEL
        # On floats, a user's learner stops at an overflow, where a fit must go on.
        return self.compiled(self.cls, fixed, free, differentiate=not pays or self._spec(_MIN_PARTIALS).checked)[0]

    def compiled(
        self, cls: Any, fixed: Mapping[str, Any], free: Sequence[FreeParameter], differentiate: bool = True
    ) -> tuple[LogLikelihoodFunction, ClassSpec, RunArrays]:
        """`function` for this learner or a subclass, with the arrays in which it leaves the last point's memory."""
        spec = self._spec(max(padded_partials(len(free)), _MIN_PARTIALS) if differentiate else 0, cls)
        indices = {public_name(name): index for index, name in enumerate(spec.parameters)}
        values = {name: fixed.get(public_name(name), 0.0) for name in spec.parameters}
        parameters, slots = spec.parameter_rows(values, len(self._conditions)), []
        for row, k in self._free_by_condition(free):
            index = indices[free[k].parameter]
            if differentiate:
                parameters[row, index, 1 + k] = 1.0
            slots.append((row, index * (1 + spec.n_partials), k))
        sizes = {"state": self.n_states, "successor": self.n_successors}
        arrays = spec.allocate(parameters, 1, sizes | {"transition": np.diff(self.transitions.bounds).max()})
        split = [each.parameter for each in free if each.column is not None]
        evaluate_points, slot_array, scratch = (
            _log_likelihood_kernel(spec, starts_by_state(spec, split, self.transitions)),
            np.array(slots, np.int64).reshape(-1, 3),
            np.zeros(1 + spec.n_partials),
        )

        def evaluate(subjects: np.ndarray, points: np.ndarray) -> np.ndarray:
            evaluated = np.empty((len(subjects), 1 + len(free) * differentiate))
            evaluate_points(
                arrays, self.transitions, slot_array, subjects, np.ascontiguousarray(points), scratch, evaluated
            )
            return evaluated

        with readable_compile_errors(cls, records=[Transition]):
            evaluate(np.zeros(0, np.int64), np.zeros((0, len(free))))
        return evaluate, spec, arrays

    def take(self, subjects: np.ndarray, fraction: float = 1.0) -> ChoiceLikelihood:
        whole, part = self.transitions, copy.copy(self)
        vars(part).pop("trials", None)  # Workers need only the transitions.
        lengths = early_lengths(whole.bounds, fraction)[subjects]
        bounds = np.append(0, np.cumsum(lengths))
        steps = np.arange(bounds[-1]) + np.repeat(whole.bounds[subjects] - bounds[:-1], lengths)
        part.transitions = whole.take(steps, bounds)
        part.subjects = [self.subjects[each] for each in subjects]
        part.n_observations = np.add.reduceat(free_choices(part.transitions), bounds[:-1])
        null, n_before = self.null_log_likelihood[subjects], np.maximum(self.n_observations[subjects], 1)
        part.null_log_likelihood = null * part.n_observations / n_before
        return part

    def table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray) -> pd.DataFrame:
        return self.mean_table(fixed, free, points[None])

    def mean_table(self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], draws: np.ndarray) -> pd.DataFrame:
        values = (self._parameter_values(fixed, free, points) for points in draws)
        return trial_table(self.cls, self.trials, values, self._setting)

    def why_impossible(self, table: pd.DataFrame) -> str:
        for column in self.scored:
            if len(rows := np.flatnonzero(np.isneginf(table.get(f"log_likelihood_{column}", [])))):
                return f"the {column} in {self.trials.table.place(rows[0])} cannot occur under it"
        return super().why_impossible(table)

    def unit(self, parameter: Parameter) -> float:
        return super().unit(parameter) / (self._regressor_sds[parameter.source] if isinstance(parameter, Slope) else 1)

    def pointwise(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], draws: np.ndarray
    ) -> tuple[str, Any, np.ndarray]:
        """The units are the trials that are scored, labelled by their positions in the trial table."""
        trials, values = self.trials, np.empty((len(draws), len(self.trials)), np.float32)
        by_row, replay = trials.transitions_of_row, partial(replay_transitions, self.cls, workers=1, spec=self._spec(0))
        for batch in np.array_split(np.arange(len(draws)), min(len(draws), 1 + values.size // _TRIALS_AT_ONCE)):
            copies = self.take(np.tile(np.arange(len(self.subjects)), len(batch))).transitions
            session = np.repeat(np.arange(len(copies.bounds) - 1), np.diff(copies.bounds))
            copies.rows["setting"] = session * len(self._conditions) + copies.rows["setting"]
            parameters = self._parameter_values(fixed, free, np.concatenate(draws[batch]))
            output = replay(copies, self.n_states, self.n_actions, parameters).output
            values[batch] = np.nansum(cast(Any, output).log_likelihood.reshape(len(batch), -1)[:, by_row], axis=2)
        scored = np.flatnonzero(values.any(axis=0))
        return "trial", scored, values[:, scored]

    def describe_defaults(self, adapted: Sequence[str]) -> list[str]:
        changes: dict[str, list[str]] = {}
        for name in adapted:
            cause = (
                "rewards of {:g} to {:g}".format(*self.trials.reward_range) if name in self._for_rewards else "the data"
            )
            changes.setdefault(cause, []).append(f"{name} = {self.defaults[name]:g}")
        return [f"Set to suit {cause}: {', '.join(each)}" for cause, each in changes.items()]

    def simulate(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray, seed: int
    ) -> Trials:
        """Simulate new choices on the same design, with a row of `points` for each subject."""
        values = self._parameter_values(fixed, free, points)
        return simulate_choices(self.cls, self.trials, values, self._setting, seed=seed, split=self._levels)

    def predict(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray, seed: int
    ) -> tuple[Trials, np.ndarray]:
        """Draw each transition's observations and choice one step ahead, with a row of `points` for each subject."""
        values = self._parameter_values(fixed, free, points)
        return predict_choices(self.cls, self.trials, values, self._setting, seed=seed)

    def covariate(self, column: str) -> np.ndarray:
        return self.trials.per_subject(column).to_numpy()

    def levels(self, column: str) -> Sequence[str]:
        return self._levels[column]

    def has_same_data(self, other: Likelihood) -> bool:
        same_kind = type(other) is type(self) and super().has_same_data(other)
        return same_kind and np.array_equal(self.transitions.rows["action"], other.transitions.rows["action"])  # type: ignore[attr-defined]

    def settings(self) -> Mapping[str, Any]:
        model = self.source if isinstance(self.source, str) else self.cls.name
        files = source_files("learner_files", self.learner)
        return {"model": model, **files, "choice": self.choice, "options": self.options, "data": self.trials.settings}

    @property
    def _setting(self) -> np.ndarray:
        """Each transition's index into the arrays of `_parameter_values`."""
        return self.trials.session * len(self._conditions) + self.transitions.rows["setting"]

    def _parameter_values(
        self, fixed: Mapping[str, Any], free: Sequence[FreeParameter], points: np.ndarray
    ) -> dict[str, Any]:
        """Each parameter's value for each subject and condition."""
        values = {**fixed, **self.options}
        for row, k in self._free_by_condition(free):
            each = values.setdefault(free[k].parameter, np.zeros(len(points) * len(self._conditions)))
            each[row :: len(self._conditions)] = points[:, k]
        return by_declared_name(self.cls, values)

    def _free_by_condition(self, free: Sequence[FreeParameter]) -> list[tuple[int, int]]:
        """The index of each condition, paired with that of each free parameter that applies in it."""
        return [
            (row, k)
            for row, condition in enumerate(self._conditions)
            for k, each in enumerate(free)
            if each.column is None or condition[each.column] == each.level
        ]

    def _spec(self, n_partials: int, cls: Any = None) -> ClassSpec:
        cls = cls or self.cls
        if not is_users(self.learner):
            return _built_in_spec(cls, self.n_actions, tuple(self.options.items()), n_partials)
        return shared_spec(cls, self.n_actions, by_declared_name(cls, self.options), n_partials)


@lru_cache(maxsize=256)
def _built_in_spec(cls: Any, n_actions: int, options: tuple[tuple[str, str], ...], n_partials: int) -> ClassSpec:
    """A built-in learner's code cannot change between fits, so it need not be fingerprinted each time."""
    return shared_spec(cls, n_actions, by_declared_name(cls, dict(options)), n_partials)


@cache
def _log_likelihood_kernel(spec: ClassSpec, starts: Starts) -> Callable[..., None]:
    replay_session = session_rule(spec, starts)

    @kernel
    def evaluate_points(
        arrays: RunArrays,
        transitions: TransitionArrays,
        slots: np.ndarray,
        subjects: np.ndarray,
        points: np.ndarray,
        scratch: np.ndarray,
        evaluated: np.ndarray,
    ) -> None:
        """Each row of `slots` is a row and column of `arrays.parameters`, and the free parameter to put there."""
        for i in range(len(subjects)):
            for slot in range(len(slots)):
                arrays.parameters[slots[slot, 0], slots[slot, 1]] = points[i, slots[slot, 2]]
            write_number(scratch, replay_session(arrays, transitions, subjects[i], 0, 0, None))
            for column in range(evaluated.shape[1]):
                evaluated[i, column] = scratch[column]

    return evaluate_points


def differentiable_choice_rule(learner: Any, named: Collection[str]) -> str:
    """The name of the choice rule to fit with: the learner's own, or softmax in place of ε-greedy."""
    usual = optional_member(learner, "choice")
    if usual == "random":
        raise InputError(
            f"{learner_name(learner)} learns to predict and makes no choices, so it cannot be fitted to any"
        )
    if "epsilon" in named and not hasattr(learner, "epsilon"):
        raise InputError(
            "an ε-greedy likelihood is flat in the values, so it cannot be fitted; fits choose by softmax, "
            "and free='lapse' adds choices made at random"
        )
    return "softmax" if usual == "epsilon-greedy" else usual


def _fittable_parameters(cls: Any) -> dict[str, Parameter]:
    """The learner's own come first. An add-on's are not free unless the user names them, or a slope of theirs."""
    declared, own = declarations(cls, Parameter), declarations(cls.learner, Parameter)
    for name in {name for add_on in ADD_ONS for name in declarations(add_on)} & declared.keys() - own.keys():
        declared[name] = copy.copy(declared[name])
        declared[name].free = False
    for name in {slope.parameter for slope in declarations(cls, Slope).values()}:
        declared[name] = copy.copy(declared[name])
        declared[name].free = True
    added_last = sorted(declared, key=lambda name: (name not in own, not declared[name].free))
    return {public_name(name): declared[name] for name in added_last}
