"""`fit` and `fit_signal`: checking their arguments, and running the chosen method."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from caudate.core.checks import check_count, check_memory, check_number
from caudate.core.errors import InputError, unknown_name
from caudate.data.read_trials import read_trials
from caudate.data.signals import RecordedSignal
from caudate.data.trials import Trials
from caudate.experiment.signals.options import signal_options
from caudate.fitting.estimators.inference_data import check_libraries
from caudate.fitting.estimators.methods import (
    METHODS,
    estimate_by_empirical_bayes,
    estimate_by_nuts,
    estimate_separately,
)
from caudate.fitting.estimators.nuts import SamplerOptions
from caudate.fitting.estimators.point import default_starts
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.formula import ModelFormula, parameter_options, parse_formula
from caudate.fitting.parameters.space import ParameterOptions, build_space
from caudate.fitting.parameters.study_design import StudyDesign, build_population, is_hyperprior, with_correlation_prior
from caudate.fitting.result import Fit
from caudate.parallel.execution import Folder, study
from caudate.parallel.threads import worker_count

Names = str | Iterable[str]
Columns = Names | Mapping[str, Names]

_MIN_SUBJECTS_FOR_EB = 5
"""With fewer subjects the default method is `map`, since they say little about a population."""
_HIERARCHICAL = ("eb", "nuts")
_MAX_WIDENINGS = 2


class MethodOptions(NamedTuple):
    """The keywords of `fit` that choose and configure the method, not yet checked. None means not given."""

    method: str | None
    groups: Columns | None
    covariates: Columns | None
    nested_in: str | None
    starts: int | None
    chains: int | None
    draws: int | None
    tune: int | None
    target_accept: float | None
    seed: int
    workers: int | None


def fit(
    learner: Any,
    trials: Any,
    method: str | None = None,
    *,
    signals: Mapping[str, str] | None = None,
    nuisance: Names | None = None,
    params: Mapping[str, Any] | None = None,
    free: Names | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    groups: Columns | None = None,
    covariates: Columns | None = None,
    nested_in: str | None = None,
    starts: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    resume: Folder = None,
) -> Fit:
    """Estimate a learner's parameters from recorded choices, for each subject and for the group.

    Args:
        learner: A built-in name, "file.py:name", or a subclass of `Learner`. "two-step+lapse(w=0)" is short for
            freeing the lapse and fixing w.
        trials: What `read_trials` returns, or anything that it reads without options.
        method: "ml", "map", "eb" or "nuts". The default is "eb" for five subjects or more, and otherwise "map".
        signals: For a recorded column, the learner's quantity that it follows: "prediction_error", "chosen_value" or
            one that the learner reports. Its parameters begin with its name, as in "dopamine_gain", and freeing
            "dopamine_alpha" gives it a learning rate of its own.
        nuisance: Columns that may shift those signals, such as licks.
        params: Values at which to fix parameters.
        free: Further parameters to fit, such as "initial", "stickiness" or "lapse".
        bounds: For a parameter, its lowest and highest value.
        priors: For a parameter, text such as "gamma(4.82, 0.88)". Under "eb" and "nuts" that is the prior on the
            population's median, and "sd", "effect", "alpha.sd" and the like name the priors on the latent scale.
            "correlation" is "lkj(2)" or, by default in a small group, "none".
        split: For a parameter, a column. The parameter is estimated for each level, and paired within subjects.
        groups: For "eb" and "nuts", columns that divide the subjects into groups whose means may differ. A
            dictionary lists the columns for each parameter; otherwise they apply to every parameter.
        covariates: Likewise, columns with a number for each subject, on which the parameters are regressed.
        nested_in: For "eb" and "nuts", the column of animals, where each subject is one session of an animal.
        starts: For "ml" and "map", the number of starting points; by default 12, plus 10 for each free parameter.
        chains: For "nuts", the number of chains; by default 4.
        draws: For "nuts", the draws kept from each chain; by default 1,000.
        tune: For "nuts", each chain's warm-up draws; by default 400.
        target_accept: For "nuts", the target acceptance rate; by default 0.8. Raise it if draws diverge.
        seed: The seed of the importance sampling and of the chains.
        workers: The number of threads; by default one for each core. It does not affect the estimates.
        executor: Where to run the work, as for `simulate`.
        resume: A folder that stores finished parts, so that an interrupted fit can continue.

    Returns:
        A `Fit`, whose tables are `subjects`, `group`, `correlations` and `trials`.

    Example:
        >>> runs = cd.simulate("delta", "reversal-bandit", episodes=100, runs=3, record=True)
        >>> fit = cd.fit("delta", runs, "ml", bounds={"beta": (0, 10)})
        >>> fit.subjects[["alpha", "beta"]].shape
        (3, 2)
    """
    tied = signal_options(signals, nuisance)
    formula = parse_formula(learner, parameter_options(params, free, bounds, priors, split), tied)
    options = MethodOptions(
        method, groups, covariates, nested_in, starts, chains, draws, tune, target_accept, seed, workers
    )
    trials = read_trials(trials)
    with study(executor, resume):
        return fit_formula(formula, trials, options)


def fit_signal(
    model: Any,
    recording: RecordedSignal,
    method: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    free: Names | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    priors: Mapping[str, str] | None = None,
    split: Mapping[str, str] | None = None,
    groups: Columns | None = None,
    covariates: Columns | None = None,
    nested_in: str | None = None,
    starts: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    tune: int | None = None,
    target_accept: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
    resume: Folder = None,
) -> Fit:
    """Fit a conditioning model to a recorded signal, taken as offset + gain × the model's dopamine + Gaussian noise.

    Each session also has slow drift and its own gain and offset, which are integrated out. Beside the model's own
    parameters there are `gain`, `offset`, `noise` and its `autocorrelation`, and for a trace `sensor_rise` and
    `sensor_decay`. `expectation_gain`, `dip_gain` and `sensor_latency` are fitted if freed.

    Args:
        model: A built-in name, "file.py:name", or a subclass of `Learner`; "rescorla-wagner(alpha=0)" as for `fit`.
        recording: What `read_signal` returns.
        method: "ml", "map", "eb" or "nuts", as for `fit`.
        params: Values at which to fix parameters, and the model's other settings.
        free, bounds, priors, groups, covariates, nested_in: As for `fit`.
        split: Likewise, for the model's parameters, the offset and the gains.
        starts: As for `fit`, but the gain, offset and noise come from a regression, and add none to the default.
        chains, draws, tune, target_accept, seed, workers, executor, resume: As for `fit`.

    Returns:
        A `Fit`, which `compare` accepts. Its `trials` table has the observed and the fitted signal, and its
        `p_shifted` tests the model's expectation against a null that keeps the signal's slow structure.

    Example:
        >>> table = cd.condition("rescorla-wagner", "100A+[p=0.5]", {"alpha": 0.3}).trials
        >>> table["rate"] = 8 * table["prediction_error"] + np.random.default_rng(0).normal(0, 0.1, 100)
        >>> recording = cd.read_signal(table, signal="rate", trial_type="reward", types={1: "A+", 0: "A-"})
        >>> fit = cd.fit_signal("rescorla-wagner", recording, "ml", starts=4)
        >>> fit.subjects[["alpha", "gain"]].round(1).to_numpy().tolist()
        [[0.3, 8.0]]
    """
    if not isinstance(recording, RecordedSignal):
        raise InputError("fit_signal takes what read_signal returns, as in fit_signal(model, read_signal(file, ...))")
    formula = parse_formula(model, parameter_options(params, free, bounds, priors, split))
    options = MethodOptions(
        method, groups, covariates, nested_in, starts, chains, draws, tune, target_accept, seed, workers
    )
    with study(executor, resume):
        return fit_formula(formula, recording, options)


def fit_formula(formula: ModelFormula, trials: Trials | RecordedSignal, options: MethodOptions) -> Fit:
    likelihood = formula.likelihood(trials)
    return fit_likelihood(likelihood, formula.options_for(likelihood), options)


def fit_likelihood(likelihood: Likelihood, parameters: ParameterOptions, options: MethodOptions) -> Fit:
    """An inverse temperature's default range is widened if the population presses against its top."""
    fitted, bounds = _fit_within_bounds(likelihood, parameters, options), dict(parameters.bounds)
    for _ in range(_MAX_WIDENINGS):
        if not (wider := _wider_bounds(fitted, parameters.bounds)):
            break
        bounds |= wider
        fitted = _fit_within_bounds(likelihood, parameters._replace(bounds=bounds), options)
    return fitted


def _wider_bounds(fitted: Fit, given: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    if fitted.method not in _HIERARCHICAL:
        return {}
    space, wider = fitted.space, {}
    pressing = np.median(fitted.estimates.points, axis=0) > space.low + 0.85 * space.width
    for k in np.flatnonzero(pressing):
        free = space.free_parameters[k]
        declared = fitted.likelihood.parameters[free.parameter]
        is_default = given.keys().isdisjoint((free.name, free.parameter))
        if is_default and declared.reward_power < 0 and 0 < 5 * space.high[k] <= declared.high:
            wider[free.parameter] = (float(space.low[k]), 5 * float(space.high[k]))
    return wider


def _fit_within_bounds(likelihood: Likelihood, parameters: ParameterOptions, options: MethodOptions) -> Fit:
    seed, workers = check_count("seed", options.seed, low=0), worker_count(options.workers)
    hyperpriors = {name: text for name, text in parameters.priors.items() if is_hyperprior(name)}
    priors = {name: text for name, text in parameters.priors.items() if name not in hyperpriors}
    method = _checked_method(options, len(likelihood.subjects), priors, hyperpriors)
    if method == "nuts":
        check_libraries()
    space, identified = build_space(likelihood, parameters._replace(priors=priors), flat_priors=method != "map")
    settings = {**likelihood.settings(), "method": method, "params": space.fixed, "split": parameters.split}
    settings["bounds"] = dict(zip(space.names, np.column_stack([space.low, space.high]).tolist(), strict=True))
    settings["priors"] = {} if method == "ml" else dict(zip(space.names, space.priors, strict=True))
    if method in _HIERARCHICAL:
        sampler = _checked_sampler_options(options, identified.size) if method == "nuts" else None
        design = StudyDesign(options.groups, options.covariates, options.nested_in)
        hyperpriors = with_correlation_prior(hyperpriors, *identified.shape)
        population = build_population(likelihood, space, identified, design, hyperpriors)
        settings |= design._asdict() | {"priors": settings["priors"] | hyperpriors}
        if sampler is None:
            estimates = estimate_by_empirical_bayes(likelihood, population, seed, workers)
        else:
            settings |= sampler._asdict()
            estimates = estimate_by_nuts(likelihood, population, sampler, seed, workers)
    else:
        starts = (
            default_starts(likelihood, space)
            if options.starts is None
            else check_count("starts", options.starts, high=1e5)
        )
        settings["starts"] = starts
        estimates = estimate_separately(likelihood, space, identified, starts, seed, workers)
    return _result_class(likelihood)(settings | {"seed": seed}, likelihood, space, identified, estimates)


def _result_class(likelihood: Likelihood) -> type[Fit]:
    if not likelihood.has_signal:
        return Fit
    from caudate.fitting.joint_result import JointFit
    from caudate.fitting.likelihoods.joint import JointLikelihood
    from caudate.fitting.signal_result import SignalFit

    return JointFit if isinstance(likelihood, JointLikelihood) else SignalFit


def is_given(value: Any) -> bool:
    """Whether an option is neither None nor empty."""
    return len(value) > 0 if isinstance(value, Sized) else value is not None


def _checked_method(
    options: MethodOptions, n_subjects: int, priors: Mapping[str, str], hyperpriors: Mapping[str, str]
) -> str:
    """Returns the method's name, and refuses any option that this method would ignore."""
    default = "eb" if n_subjects >= _MIN_SUBJECTS_FOR_EB else "map"
    method = default if options.method is None else str(options.method).strip().casefold()
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)
    restricted: list[tuple[str, Any, tuple[str, ...]]] = [
        ("groups=", options.groups, _HIERARCHICAL),
        ("covariates=", options.covariates, _HIERARCHICAL),
        ("nested_in=", options.nested_in, _HIERARCHICAL),
        ("starts=", options.starts, ("ml", "map")),
        ("priors=", priors, ("map", *_HIERARCHICAL)),
        *((f"{name}=", getattr(options, name), ("nuts",)) for name in SamplerOptions._fields),
        ("a prior on the population", hyperpriors, _HIERARCHICAL),
    ]
    for name, value, methods in restricted:
        if is_given(value) and method not in methods:
            raise InputError(f"{name} can be given to the method {' or '.join(methods)}, not to {method}")
    if method in _HIERARCHICAL and n_subjects < 2:
        raise InputError(f"{method} estimates a population, and there is only one subject; use map")
    return method


def _checked_sampler_options(options: MethodOptions, values_per_draw: int) -> SamplerOptions:
    given = {name: getattr(options, name) for name in SamplerOptions._fields}
    unchecked = SamplerOptions(**{name: value for name, value in given.items() if value is not None})
    sampler = SamplerOptions(
        check_count("chains", unchecked.chains, low=2, high=1000),
        check_count("draws", unchecked.draws, low=10),
        check_count("tune", unchecked.tune, low=20, high=1e6),
        check_number("target_accept", unchecked.target_accept, 0.5, 0.9999),
    )
    n_bytes = 128 * sampler.chains * sampler.draws * values_per_draw
    check_memory("the posterior's draws", n_bytes, "ask for fewer, or use eb")
    return sampler
