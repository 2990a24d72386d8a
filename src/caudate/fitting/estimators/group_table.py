"""The tables of a fit that describe the population: `group`, `correlations` and `animals`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from caudate.core.words import aligned_frame
from caudate.data.codes import listed
from caudate.fitting.estimators.subject_posteriors import INTERVAL
from caudate.fitting.parameters.population import MIN_OVERLAP, Population, population_moments
from caudate.fitting.parameters.space import ParameterSpace

COLUMNS = ["parameter", "statistic", "estimate", "se", "low", "high"]
_MOST_CORRELATIONS_SHOWN = 6


def sample_table(space: ParameterSpace, estimates: np.ndarray) -> pd.DataFrame:
    """Sample statistics of the subjects' separate estimates (NaN for none), with t and χ² confidence intervals."""
    rows: list[tuple[Any, ...]] = []
    for k, (name, values) in enumerate(zip(space.names, estimates.T, strict=True)):
        mean, se, *interval = _sample_mean(values)
        rows.append((name, "mean", mean, se, *np.clip(interval, space.low[k], space.high[k])))
        if len(present := values[~np.isnan(values)]) > 1:
            sd, degrees = present.std(ddof=1), len(present) - 1
            limits = sd * np.sqrt(degrees / chdtri(degrees, INTERVAL))
            rows.append((name, "sd", sd, sd / np.sqrt(2 * degrees), *limits))
        reference = _reference_level(space, k)
        differences = values - estimates[:, reference]
        if reference != k and not np.isnan(differences).all():
            rows.append((name, f"mean less {space.names[reference]}", *_sample_mean(differences)))
    return pd.DataFrame(rows, columns=COLUMNS)


def population_table(population: Population, theta: np.ndarray) -> pd.DataFrame:
    """Posterior means, SDs and credible intervals of the population's statistics, from draws of `theta`."""
    rows = [(name, statistic, *_summary(draws)) for name, statistic, draws in _statistics(population, theta)]
    return pd.DataFrame(rows, columns=COLUMNS)


def correlation_table(population: Population | None, theta: np.ndarray) -> pd.DataFrame:
    """The latent correlation of each pair of parameters that the model lets covary, and that subjects have data on."""
    rows = []
    if population is not None:
        names, correlations = population.space.names, population.unpack(theta).correlations
        for first, second in population.correlated_pairs:
            estimate, _, *interval = _summary(correlations[:, first, second])
            rows.append((names[first], names[second], estimate, *interval))
    table = pd.DataFrame(rows, columns=["first", "second", "estimate", "low", "high"])
    return table.astype(dict.fromkeys(table.columns[2:], float))


def describe_correlations(population: Population | None, table: pd.DataFrame) -> Iterator[str]:
    """Lines for a summary: the reliabilities and the clear correlations, then any that the design cannot identify."""
    if population is None:
        return
    shown = table
    if len(table) > _MOST_CORRELATIONS_SHOWN:
        first, second = (table[each].str.partition("[")[0] for each in ("first", "second"))
        shown = table[(first == second) | (table["low"] * table["high"] > 0)]
    if n_unclear := len(table) - len(shown):
        yield f"For {n_unclear} of {len(table)} pairs of parameters, the correlation's interval includes 0"
    if len(shown):
        rows = shown[["first", "second"]].assign(correlation=shown["estimate"])
        rows["90% interval"] = shown["low"].map("{:z.2f} to ".format) + shown["high"].map("{:z.2f}".format)
        yield from (*aligned_frame(rows, "z.2f"), "")
    if len(pairs := np.argwhere(np.triu(population.covaries & (population.overlap < MIN_OVERLAP), 1))):
        names = [" with ".join(population.space.names[k] for k in pair) for pair in pairs]
        yield f"No correlation, since fewer than {MIN_OVERLAP} subjects have data on both: {listed(names)}"


def animal_table(population: Population, theta: np.ndarray) -> pd.DataFrame:
    """A row for each animal and parameter: its mean over many sessions, in conditions like those it had."""
    space, design_matrix, (coefficients, roots) = population.space, population.design_matrix, population.unpack(theta)
    sds, rows = np.linalg.norm(roots[:, 0], axis=2), []
    for animal, own in zip(population.animals, design_matrix.T[-len(population.animals) :] > 0, strict=True):
        means = population_moments(space, design_matrix[own].mean(axis=0) @ coefficients, sds)[0]
        rows += [(animal, own.sum(), name, *_summary(each)) for name, each in zip(space.names, means.T, strict=True)]
    return pd.DataFrame(rows, columns=["animal", "n_sessions", "parameter", *COLUMNS[2:]])


def _summary(draws: np.ndarray) -> tuple[float, ...]:
    return draws.mean(), draws.std(), *np.quantile(draws, INTERVAL)


def _statistics(population: Population, theta: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield a parameter's name, a statistic's name, and that statistic in each draw."""
    space, hyperparameters = population.space, population.unpack(theta)
    coefficients, sds = hyperparameters.coefficients, hyperparameters.sds
    mean, sd = population_moments(space, coefficients[:, 0], sds)
    median = space.from_latent(coefficients[:, 0])
    groups = {label: population_moments(space, row @ coefficients, sds)[0] for label, row in _groups(population)}
    for k, name in enumerate(space.names):
        yield from ((name, "mean", mean[:, k]), (name, "sd", sd[:, k]), (name, "median", median[:, k]))
        if (reference := _reference_level(space, k)) != k:
            yield name, f"mean less {space.names[reference]}", mean[:, k] - mean[:, reference]
        yield from ((name, *each) for each in _effects(population, k, coefficients, groups).items())
        if population.animals:
            between = (hyperparameters.roots[:, 1, k] ** 2).sum(axis=1)
            yield name, f"reliability across sessions of a {population.nested_in}", between / sds[:, k] ** 2
        yield from ((name, "latent mean", coefficients[:, 0, k]), (name, "latent sd", sds[:, k]))


def _effects(
    population: Population, k: int, coefficients: np.ndarray, groups: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The statistics of groups and covariates for free parameter k, and their interactions with its condition."""
    first, terms = _reference_level(population.space, k), dict(enumerate(population.terms, 1))
    own = {index: term for index, term in terms.items() if population.has_coefficient[index, k]}
    dummies = [(term, f"{term.column} {term.reference}", f"{term.column} {term.level}") for term in own.values()]
    dummies = [each for each in dummies if each[0].level is not None]
    labels = dict.fromkeys(label for _, *both in dummies for label in both)
    found = {f"mean in {label}": groups[label][:, k] for label in labels}
    found |= {f"effect of {term.name}": coefficients[:, index, k] / term.scale for index, term in own.items()}
    if first != k:
        name, slopes = population.space.names[first], coefficients[..., k] - coefficients[..., first]
        changes = {label: groups[label][:, k] - groups[label][:, first] for label in labels}
        found |= {f"change from {name} in {label}": change for label, change in changes.items()}
        found |= {f"change from {name}, {term.name}": changes[level] - changes[base] for term, base, level in dummies}
        for index, term in own.items():
            if term.level is None:
                found[f"change from {name} in the effect of {term.name}"] = slopes[:, index] / term.scale
    return found


def _groups(population: Population) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each group's label, and its row of the design matrix with other terms at their means."""
    design_matrix = population.design_matrix
    dummies = {index: term for index, term in enumerate(population.terms, 1) if term.reference is not None}
    identity = np.eye(design_matrix.shape[1])
    for column, reference in dict.fromkeys((term.column, term.reference) for term in dummies.values()):
        indices = [index for index, term in dummies.items() if term.column == column]
        reference_row = identity[0].copy()
        reference_row[indices] = design_matrix[:, indices].min(axis=0)
        yield f"{column} {reference}", reference_row
        for index in indices:
            yield f"{column} {dummies[index].level}", reference_row + identity[index]


def _reference_level(space: ParameterSpace, k: int) -> int:
    """The index of the first level of free parameter k; k itself, unless that is a later level of a split one."""
    return [each.parameter for each in space.free_parameters].index(space.free_parameters[k].parameter)


def _sample_mean(values: np.ndarray) -> tuple[float, ...]:
    """The mean of the values that are not NaN, its standard error, and its confidence limits."""
    present = values[~np.isnan(values)]
    if len(present) < 2:
        return (present[0] if len(present) else np.nan), np.nan, np.nan, np.nan
    se = present.std(ddof=1) / np.sqrt(len(present))
    return present.mean(), se, *(present.mean() + se * stdtrit(len(present) - 1, INTERVAL))
