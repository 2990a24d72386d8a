"""From a study's design to its `Population`: groups, covariates, paired conditions and nested sessions."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caudate.core.checks import check_memory
from caudate.core.errors import InputError, unknown_name
from caudate.fitting.likelihoods.base import Likelihood
from caudate.fitting.parameters.hyperparameters import PopulationLayout
from caudate.fitting.parameters.population import MIN_OVERLAP, Population, Term
from caudate.fitting.parameters.priors import Density, parse_prior
from caudate.fitting.parameters.space import ParameterSpace
from caudate.tables.names import as_names

_DEFAULT_HYPERPRIORS = {"sd": "half-normal(1)", "contrast": "gamma(0.5, 1)", "effect": "normal(0, 1)"}
_MIN_CORRELATED, _MIN_CORRELATED_PER_PARAMETER = 30, 5
_LKJ_SHAPE, _MAX_CORRELATED_LEVELS = 2.0, 4
_MIN_ANIMALS = 3
_UNBOUNDED = 1e300


class StudyDesign(NamedTuple):
    """The keywords of `fit` that name columns with one value for each subject."""

    groups: Any = None
    covariates: Any = None
    nested_in: str | None = None


def is_hyperprior(name: str) -> bool:
    """Whether a name in `priors` is that of a prior on the population, such as "sd" or "alpha.effect"."""
    return name == "correlation" or name.rpartition(".")[2] in _DEFAULT_HYPERPRIORS


def with_correlation_prior(hyperpriors: Mapping[str, str], n_subjects: int, n_free: int) -> dict[str, str]:
    """Add the default, which depends on whether the group is large enough to say how its parameters correlate."""
    enough = n_free > 1 and n_subjects >= max(_MIN_CORRELATED, _MIN_CORRELATED_PER_PARAMETER * n_free)
    return {"correlation": f"lkj({_LKJ_SHAPE:g})" if enough else "none", **hyperpriors}


def build_population(
    likelihood: Likelihood,
    space: ParameterSpace,
    identified: np.ndarray,
    design: StudyDesign,
    hyperpriors: Mapping[str, str],
) -> Population:
    """A free parameter's prior in `space` becomes the prior on its population median."""
    terms, design_matrix, has_coefficient = _regression(likelihood, space, design)
    _check_effects(space, terms, design_matrix, has_coefficient, identified)
    animals, membership = _animals(likelihood, design.nested_in)
    has_data = (membership.T @ identified > 0 if animals else identified).astype(float)
    overlap, cells = has_data.T @ has_data, np.argwhere(has_coefficient).copy()
    (basis, blocks), lkj = _pairing(space, overlap), _lkj_shape(hyperpriors["correlation"])
    if lkj:
        blocks[:] = 0, len(basis)
    priors = _densities(space, hyperpriors, cells[len(basis) :, 1].tolist(), basis, 2 if animals else 1)
    layout = PopulationLayout(
        cells, basis, priors, space.low, space.width, blocks, lkj or _LKJ_SHAPE, membership.sum(axis=0)
    )
    design_matrix = np.column_stack([design_matrix, membership])
    population = Population(space, layout, design_matrix, terms, has_coefficient, overlap, design.nested_in, animals)
    check_memory("the population's posterior", 80 * population.n_theta**2, "fit fewer animals or parameters")
    return population


def _regression(
    likelihood: Likelihood, space: ParameterSpace, design: StudyDesign
) -> tuple[list[Term], np.ndarray, np.ndarray]:
    """The terms, the design matrix, and whether each of its columns is in each free parameter's regression."""
    terms, columns, masks = [], [np.ones(len(likelihood.subjects))], [np.ones(len(space.names), bool)]
    for given, categorical in ((design.groups, True), (design.covariates, False)):
        for column, affected in _affected_parameters(space, given).items():
            if column == design.nested_in:
                raise InputError(f"the sessions are nested in {column!r}, so that column cannot also have an effect")
            for term, values in _terms(column, likelihood.covariate(column), categorical):
                terms.append(term)
                columns.append((values - values.mean()) / term.scale)
                masks.append(affected)
    return terms, np.column_stack(columns), np.array(masks)


def _check_effects(
    space: ParameterSpace,
    terms: Sequence[Term],
    design_matrix: np.ndarray,
    has_coefficient: np.ndarray,
    identified: np.ndarray,
) -> None:
    """Each effect on a parameter must be identified by the subjects who have data on that parameter."""
    for name, used, has_data in zip(space.names, has_coefficient.T, identified.T, strict=True):
        if not has_data.any():
            raise InputError(f"{name} has no effect on any subject's likelihood; leave out that condition's trials")
        own = [term for term, use in zip(terms, used[1:], strict=True) if use]
        matrix = design_matrix[has_data][:, used]
        for term, values in zip(own, matrix.T[1:], strict=True):
            if not np.ptp(values):
                raise InputError(
                    f"the effect of {term.name} on {name} cannot be estimated: "
                    "the subjects who have data on that parameter do not differ in it"
                )
        if np.linalg.matrix_rank(matrix) < used.sum():
            names = ", ".join(dict.fromkeys(term.column for term in own))
            raise InputError(f"the effects on {name} cannot be told apart: {names} are collinear in these subjects")


def _animals(likelihood: Likelihood, column: str | None) -> tuple[list[str], np.ndarray]:
    """The animals' names, by first appearance, and a (subjects, animals) matrix of which session is whose."""
    if column is None:
        return [], np.zeros((len(likelihood.subjects), 0))
    if not isinstance(column, str):
        raise InputError(f"nested_in= is the name of one column, not {column!r}")
    codes, levels = pd.factorize(likelihood.covariate(column))
    if len(levels) == len(codes):
        raise InputError(
            f"each {column!r} has one session, so sessions cannot be told from animals; "
            f"read each session as a subject, as in subject='{column},day'"
        )
    if len(levels) < _MIN_ANIMALS:
        raise InputError(
            f"the SD between animals needs at least {_MIN_ANIMALS} of them, and {column!r} has {len(levels)}"
        )
    return _names(levels), np.eye(len(levels))[codes]


def _pairing(space: ParameterSpace, overlap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `basis` and `blocks` of a layout whose parameters are independent, but for the levels of a split one.

    Levels that the same subjects met vary as their average and Helmert's contrasts. A few such components may also
    correlate, so that subjects can differ more in one condition than in another.
    """
    basis, blocks = np.eye(len(overlap)), np.arange(len(overlap))[:, None] + [0, 1]
    parameters = np.array([each.parameter for each in space.free_parameters])
    for parameter in set(parameters):
        levels = np.flatnonzero(parameters == parameter)
        own, size = np.ix_(levels, levels), len(levels)
        if np.tril(overlap[own], -1).max() >= MIN_OVERLAP:
            contrasts = np.diag(np.arange(size)) - np.triu(np.ones((size, size)), 1)
            contrasts[:, 0] = 1
            basis[own] = contrasts / np.linalg.norm(contrasts, axis=0)
            if size <= _MAX_CORRELATED_LEVELS:
                blocks[levels] = levels[0], levels[-1] + 1
    return basis, blocks


def _densities(
    space: ParameterSpace, given: Mapping[str, str], effects: list[int], basis: np.ndarray, n_levels: int
) -> np.ndarray:
    """The priors of the intercepts, of the effects on these free parameters, and of the SDs."""
    known = [f"{each.parameter}.{kind}" for each in space.free_parameters for kind in _DEFAULT_HYPERPRIORS]
    known += [f"{name}.effect" for name in space.names]
    for name in given.keys() - {*known, *_DEFAULT_HYPERPRIORS, "correlation"}:
        raise unknown_name("prior", name, known)

    def hyperprior(kind: str, k: int, low: float) -> Density:
        names = (f"{space.names[k]}.{kind}", f"{space.free_parameters[k].parameter}.{kind}", kind)
        text = next((given[name] for name in names if name in given), _DEFAULT_HYPERPRIORS[kind])
        density = parse_prior(names[0], text, low, _UNBOUNDED)
        if not (density.precision or density.linear or density.log_square):
            raise InputError(f"{names[0]} has no bounds, so its prior cannot be {text}")
        return density

    sds = [hyperprior("contrast" if column.min() < 0 else "sd", k, 0) for k, column in enumerate(basis.T)]
    return np.array([*space.densities, *(hyperprior("effect", k, -_UNBOUNDED) for k in effects), *sds * n_levels])


def _lkj_shape(text: object) -> float:
    match = re.fullmatch(r"none|lkj\((\d+\.?\d*)\)", str(text).replace(" ", "").casefold())
    if not match or not 1 <= float(match[1] or 1) <= 1000:
        raise InputError(f'the prior for correlation is "none" or "lkj(SHAPE)", from 1 to 1000, not {text!r}')
    return float(match[1] or 0)


def _names(levels: np.ndarray) -> list[str]:
    return [f"{level:.15g}" if levels.dtype.kind == "f" else str(level) for level in levels]


def _affected_parameters(space: ParameterSpace, given: Any) -> dict[str, np.ndarray]:
    """For each column, a mask of the free parameters that it affects: all, if it is given for "*" or for none."""
    masks: dict[str, np.ndarray] = {}
    for name, columns in (given if isinstance(given, Mapping) else {"*": given}).items():
        named = np.array([name in ("*", each.parameter, each.name) for each in space.free_parameters])
        if not named.any():
            raise unknown_name("free parameter", name, space.names)
        for column in as_names(columns):
            masks[column] = masks.get(column, False) | named
    for column, mask in masks.items():
        for each, affected in zip(space.free_parameters, mask, strict=True):
            if affected and each.column == column:
                raise InputError(f"{each.parameter} is split by {column!r}, so that column cannot also shift it")
    return masks


def _terms(column: str, values: np.ndarray, categorical: bool) -> Iterator[tuple[Term, np.ndarray]]:
    """A column's terms with their values: one for a number, or a dummy variable for each level after the first."""
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) < 2:
        raise InputError(f"every subject has the same {column!r}, so it can have no effect")
    if values.dtype.kind in "fiu" and not categorical:
        yield Term(column, math.sqrt(values.var())), values.astype(float)
        return
    if len(levels) > len(values) / 2:
        raise InputError(f"{column!r} makes {len(levels)} groups of {len(values)} subjects; a quantity is a covariate")
    names = _names(levels)
    for code in range(1, len(levels)):
        yield Term(column, 1.0, names[code], names[0]), (codes == code).astype(float)
