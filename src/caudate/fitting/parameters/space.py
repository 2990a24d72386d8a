"""The parameter space of a fit: its free parameters with their bounds and priors, and the values of the fixed ones."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from caudate.core.checks import check_number
from caudate.core.errors import InputError, unknown_name
from caudate.core.fields import Count, Parameter
from caudate.fitting.likelihoods.base import FreeParameter, Likelihood
from caudate.fitting.parameters.priors import Density, link, log_density, parse_prior

_UNBOUNDED_WIDTH = 20.0
"""The width of the default range of a parameter that is declared without a finite one."""


class ParameterOptions(NamedTuple):
    """The keywords of `fit` that name parameters."""

    params: Mapping[str, Any]
    free: Sequence[str]
    bounds: Mapping[str, Any]
    priors: Mapping[str, str]
    split: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """`low`, `high` and `priors` have an entry for each free parameter."""

    free_parameters: tuple[FreeParameter, ...]
    low: np.ndarray
    high: np.ndarray
    priors: tuple[str, ...]
    fixed: Mapping[str, Any]
    unidentified: tuple[str, ...] = ()
    """Parameters that are free by default, but were fixed because no subject's likelihood depends on them."""
    adapted: tuple[str, ...] = ()
    """Fixed parameters whose values were taken from the data, in place of their own defaults."""

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.free_parameters]

    @cached_property
    def width(self) -> np.ndarray:
        return self.high - self.low

    @cached_property
    def densities(self) -> list[Density]:
        return [parse_prior(*each) for each in zip(self.names, self.priors, self.low, self.high, strict=True)]

    def from_latent(self, latent: np.ndarray) -> np.ndarray:
        """The parameters' values on their own scales."""
        return self.low + self.width * link(latent)[0]


def build_space(
    likelihood: Likelihood, options: ParameterOptions, *, flat_priors: bool
) -> tuple[ParameterSpace, np.ndarray]:
    """Returns the space, and a (subjects, free parameters) array of whether each is identified by the subject's data.

    Naming a parameter in any option but `params` frees it. With `flat_priors`, the default priors are uniform.
    """
    declared, (params, free, bounds, priors, split) = likelihood.parameters, options
    freed = {name.partition("[")[0] for name in (*free, *bounds, *priors, *split)}
    _check_names(likelihood, params, freed)
    fixed = {name: likelihood.default(name) for name in declared if not _is_free(name, declared[name], params, freed)}
    adapted = tuple(name for name in fixed if name in likelihood.defaults and name not in params)
    fixed |= {name: declared[name].check(name, value) for name, value in params.items() if name in declared}
    free_parameters = [
        each for name in declared if name not in fixed for each in _split_by_level(likelihood, name, split.get(name))
    ]
    if not free_parameters:
        raise InputError(f"every parameter of {likelihood.name} is fixed, so there is nothing to fit; use replay")
    known = [name for each in free_parameters for name in (each.parameter, each.name)]
    if unknown := [name for name in (*free, *bounds, *priors) if name not in known]:
        raise unknown_name("parameter", unknown[0], known)

    ranges, prior_texts = [], []
    for each in free_parameters:
        parameter, given = declared[each.parameter], bounds.get(each.name, bounds.get(each.parameter))
        default_range = _default_range(parameter, likelihood.unit(parameter), likelihood.offsets.get(each.parameter, 0))
        ranges.append(default_range if given is None else _checked_range(each.name, given, parameter))
        default_prior = "uniform" if flat_priors else _default_prior(parameter, default_range)
        prior_texts.append(priors.get(each.name, priors.get(each.parameter, default_prior)))
        parse_prior(each.name, prior_texts[-1], *ranges[-1])
        if given is None:
            check_within_range(each.name, prior_texts[-1], parameter, *default_range)
    low, high = np.array(ranges, float).T.copy()
    space = ParameterSpace(tuple(free_parameters), low, high, tuple(prior_texts), fixed, adapted=adapted)
    return _fix_unidentified(likelihood, space, freed)


def check_within_range(name: str, text: str, parameter: Parameter, low: float, high: float) -> None:
    """Refuse a distribution that climbs steeply into a bound which could be widened: most of it would be cut off."""
    density = parse_prior(name, text, low, high)
    if text.strip().casefold().startswith("beta"):  # It is rescaled to the range.
        return
    for bound, limit, outwards in ((low, parameter.low, -1), (high, parameter.high, 1)):
        value, slope = log_density(density, bound)
        if bound != limit and slope * outwards > 0 and value > log_density(density, (low + high) / 2)[0] + 2:
            raise InputError(
                f"{text} lies mostly outside the range of {name}, which is {low:g} to {high:g} for these data; "
                "rescale it, or widen the range with bounds="
            )


def default_fractions(likelihood: Likelihood, space: ParameterSpace) -> np.ndarray:
    """Where each free parameter's default lies in its range, from 0 to 1 if it is within it."""
    declared = [(each.parameter, likelihood.parameters[each.parameter]) for each in space.free_parameters]
    defaults = [likelihood.defaults.get(name, each.default * likelihood.unit(each)) for name, each in declared]
    return (defaults - space.low) / space.width


def quasi_random_points(n_points: int, n_dimensions: int) -> np.ndarray:
    """A low-discrepancy sequence in the unit cube: Roberts's multiples of the generalised golden ratio."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1.0 + ratio) ** (1.0 / (n_dimensions + 1))
    return (0.5 + np.arange(n_points)[:, None] * ratio ** -np.arange(1.0, n_dimensions + 1)) % 1.0


def _check_names(likelihood: Likelihood, params: Mapping[str, Any], freed: set[str]) -> None:
    for name in sorted(freed | params.keys()):
        if name not in likelihood.parameters:
            raise unknown_name(f"parameter of {likelihood.name}", name, likelihood.parameters)
        if name in freed and name in params:
            raise InputError(
                f"{name} is given a fixed value, so it cannot also be freed, bounded, split or given a prior"
            )
        if name in freed and isinstance(likelihood.parameters[name], Count):
            raise InputError(f"{name} is a whole number, which cannot be fitted; fix it at each value and compare")


def _is_free(name: str, parameter: Parameter, params: Mapping[str, Any], freed: set[str]) -> bool:
    return name in freed or (parameter.free and name not in params and not isinstance(parameter, Count))


def _split_by_level(likelihood: Likelihood, name: str, column: str | None) -> list[FreeParameter]:
    if column is None:
        return [FreeParameter(name)]
    return [FreeParameter(name, column, level) for level in likelihood.levels(column)]


def _default_range(parameter: Parameter, unit: float, offset: float) -> tuple[float, float]:
    low, high = parameter.low, parameter.high
    if parameter.usual is not None:
        return max(offset + parameter.usual[0] * unit, low), min(offset + parameter.usual[1] * unit, high)
    width = max(_UNBOUNDED_WIDTH * unit, 4 * abs(parameter.default) if not parameter.reward_power else 0)
    if offset and math.isinf(high - low):
        return max(offset - width / 2, low), min(offset + width / 2, high)
    if math.isinf(low):
        low = -width / 2 if math.isinf(high) else high - width
    return low, low + width if math.isinf(high) else high


def _default_prior(parameter: Parameter, default_range: tuple[float, float]) -> str:
    """The priors of Daw et al. 2011, scaled to the default range."""
    low, high = default_range
    if math.isinf(parameter.low) and math.isinf(parameter.high):
        return f"normal({(low + high) / 2:g}, {(high - low) / 8:g})"
    if parameter.low >= 0 and math.isinf(parameter.high):
        return f"gamma(1.2, {high / 4:g})"
    return "beta(1.1, 1.1)"


def _checked_range(name: str, given: Any, parameter: Parameter) -> tuple[float, float]:
    if isinstance(given, str) or np.shape(given) != (2,):
        raise InputError(f"the bounds of {name} are two numbers, the lowest and the highest, not {given!r}")
    low, high = (check_number(f"a bound of {name}", each, parameter.low, parameter.high) for each in given)
    if low >= high:
        raise InputError(f"the bounds of {name} must rise, and {low:g} to {high:g} do not; to fix it, give it a value")
    return low, high


def _fix_unidentified(
    likelihood: Likelihood, space: ParameterSpace, freed: set[str]
) -> tuple[ParameterSpace, np.ndarray]:
    identified, free = _identified(likelihood, space), space.free_parameters
    in_use = {each.parameter for each, column in zip(free, identified.T, strict=True) if column.any()}
    unidentified = tuple(dict.fromkeys(each.parameter for each in free if each.parameter not in in_use))
    if refused := [name for name in unidentified if name in freed or not in_use]:
        raise InputError(f"{refused[0]} has no effect on the likelihood of these data, so it cannot be fitted")
    # A split parameter keeps even its unidentified levels, since the likelihood needs a value for each.
    keep = [k for k, each in enumerate(free) if each.parameter in in_use]
    fixed = {**space.fixed, **{name: likelihood.default(name) for name in unidentified}}
    free, priors = tuple(free[k] for k in keep), tuple(space.priors[k] for k in keep)
    kept = ParameterSpace(free, space.low[keep], space.high[keep], priors, fixed, unidentified, space.adapted)
    return kept, identified[:, keep]


def retreat_to_finite(
    log_likelihood: Callable[[np.ndarray, np.ndarray], np.ndarray],
    subjects: np.ndarray,
    points: np.ndarray,
    space: ParameterSpace,
) -> np.ndarray:
    """Shrink towards 0 the points whose likelihood is 0 or NaN, as where a steep curve saturates on large rewards."""
    origin, points, lost = np.clip(0.0, space.low, space.high), points.copy(), np.arange(len(points))
    for _ in range(8):
        if not len(lost := lost[~np.isfinite(log_likelihood(subjects[lost], points[lost]))]):
            break
        points[lost] = origin + (points[lost] - origin) / 4
    return points


def _identified(likelihood: Likelihood, space: ParameterSpace) -> np.ndarray:
    """(subjects, free parameters): whether the likelihood changes with that parameter alone, at any of five points."""
    evaluate, n_free = likelihood.function(space.fixed, space.free_parameters), len(space.free_parameters)
    subjects = np.arange(len(likelihood.subjects))
    identified, has_gradient = np.zeros((len(subjects), n_free), bool), np.zeros(n_free, bool)
    finite = np.zeros(len(subjects), bool)
    # Far from the defaults, a model with outliers may take every trial for one.
    near_defaults = default_fractions(likelihood, space).clip(0.02, 0.52)
    for fraction in (*(0.02 + 0.5 * quasi_random_points(5, n_free)[1:] ** 2), near_defaults):
        points = space.low + space.width * (fraction + np.vstack([np.zeros(n_free), 0.4 * np.eye(n_free)]))
        evaluated = evaluate(subjects.repeat(len(points)), np.tile(points, (len(subjects), 1)))
        base, *perturbed = evaluated.reshape(len(subjects), len(points), -1).swapaxes(0, 1)
        finite |= np.isfinite([base[:, 0], *(each[:, 0] for each in perturbed)]).any(axis=0)
        with np.errstate(invalid="ignore"):  # Both likelihoods may be 0.
            identified |= np.column_stack([~(np.abs(each[:, 0] - base[:, 0]) < 1e-10) for each in perturbed])
        has_gradient |= np.any([(each[:, 1:] != 0).any(axis=0) for each in (base, *perturbed)], axis=0)
    if not finite.all():
        points = np.tile(space.low + space.width / 2, (len(subjects), 1))
        points = retreat_to_finite(lambda *at: evaluate(*at)[:, 0], subjects, points, space)
        finite |= np.isfinite(evaluate(subjects, points)[:, 0])
    if not finite.all():
        subject = likelihood.subjects[int(finite.argmin())]
        table = likelihood.table(space.fixed, space.free_parameters, points)  # On floats, a faulty line is named.
        cause = likelihood.why_impossible(table)
        raise InputError(f"{likelihood.name} gives subject {subject} no finite likelihood; {cause}")
    if (piecewise_constant := identified.any(axis=0) & ~has_gradient).any():
        name = space.names[piecewise_constant.argmax()]
        raise InputError(f"the likelihood changes with {name} only in steps, so it has no gradient; give it a value")
    return identified
