"""Model formulas such as "two-step+lapse(w=0)": a learner, and which of its parameters to free, fix, bound or split."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from caudate.core.checks import check_mapping
from caudate.core.errors import InputError
from caudate.core.fields import public_name, settable
from caudate.data.signals import RecordedSignal
from caudate.data.trials import Trials
from caudate.experiment.signals.options import SignalOptions
from caudate.experiment.signals.parameters import READOUT
from caudate.fitting.likelihoods.choices import ChoiceLikelihood
from caudate.fitting.parameters.space import ParameterOptions
from caudate.fitting.parameters.study_design import is_hyperprior
from caudate.learners.biases import ChoiceKernel
from caudate.learners.catalogue import load_learner, split_observations
from caudate.learners.composition import ADD_ONS, CHOICE_RULES
from caudate.learners.protocol import optional_member
from caudate.learners.regressors import is_slope, without_slopes
from caudate.tables.names import as_names

if TYPE_CHECKING:
    from caudate.fitting.likelihoods.signals import SignalLikelihood

_FORMULA = re.compile(r"(.*?)((?:\+[\w~-]+|\([^()]*\))*)", re.DOTALL)
_ADD_ON_NAMES = {"choice_kernel": list(settable(ChoiceKernel))}
"""What follows a + to free all the parameters of an add-on that has several."""


class ModelFormula(NamedTuple):
    learner: Any
    suffix: str
    """What followed the learner's name, such as "+lapse(w=0)"."""
    options: ParameterOptions
    signals: SignalOptions | None = None

    @property
    def named(self) -> list[str]:
        """The parameters that any of the options names."""
        names = (name for option in self.options for name in option if not is_hyperprior(name))
        return list(dict.fromkeys(name.partition("[")[0] for name in names))

    @property
    def freed(self) -> list[str]:
        """Those of `named` that are not given a value."""
        return [name for name in self.named if name not in self.options.params]

    @overload
    def likelihood(self, trials: Trials) -> ChoiceLikelihood: ...
    @overload
    def likelihood(self, trials: RecordedSignal) -> SignalLikelihood: ...
    def likelihood(self, trials: Trials | RecordedSignal) -> ChoiceLikelihood | SignalLikelihood:
        if isinstance(trials, RecordedSignal):
            from caudate.fitting.likelihoods.signals import SignalLikelihood

            if self.signals:
                raise InputError("signals= is for trials with choices; a recording has its signal already")
            return SignalLikelihood(
                self.learner, trials, self.options.params, self.freed, self.options.split, self.suffix
            )
        split = {name: str(column) for name, column in self.options.split.items()}
        arguments = (self.learner, trials, self.options.params, self.named, split, self.suffix)
        if not self.signals:
            return ChoiceLikelihood(*arguments)
        from caudate.fitting.likelihoods.joint import JointLikelihood

        return JointLikelihood(*arguments, self.signals)

    def options_for(self, likelihood: ChoiceLikelihood | SignalLikelihood) -> ParameterOptions:
        """The options without the learner's `Option` settings, which the likelihood has already applied."""
        params = {name: value for name, value in self.options.params.items() if name not in likelihood.options}
        return self.options._replace(params=params)


def parameter_options(
    params: Any = None, free: Any = None, bounds: Any = None, priors: Any = None, split: Any = None
) -> ParameterOptions:
    """Check the user's keywords, and spell each parameter's name in them as the result tables do."""
    return ParameterOptions(
        _with_canonical_names("params", params),
        list(map(_canonical_name, as_names(free))),
        _with_canonical_names("bounds", bounds),
        _with_canonical_names("priors", priors),
        _with_canonical_names("split", split),
    )


def parse_formula(model: Any, options: ParameterOptions, signals: SignalOptions | None = None) -> ModelFormula:
    """In a model's name, "+lapse" frees a parameter and "(w=0)" fixes one; either overrides `options`."""
    if not isinstance(model, str):
        return ModelFormula(model, "", options, signals)
    rest, observations = split_observations(model.strip())
    learner, suffix = _FORMULA.fullmatch(rest).groups()  # type: ignore[union-attr]
    learner = "+".join([learner, *observations])
    freed = [_canonical_name(name) for name in re.findall(r"\+([\w~-]+)", re.sub(r"\(.*?\)", "", suffix))]
    fixed = dict(_assignment(each, model) for inside in re.findall(r"\((.*?)\)", suffix) for each in inside.split(","))
    for name in _ADD_ON_NAMES.keys() & freed:
        freed = [each for each in freed if each != name] + [each for each in _ADD_ON_NAMES[name] if each not in fixed]
    params = {name: value for name, value in options.params.items() if name not in freed} | fixed
    free = [name for name in options.free if name not in fixed] + freed
    bounds, priors, split = (
        {name: value for name, value in option.items() if _base_name(name) not in fixed}
        for option in (options.bounds, options.priors, options.split)
    )
    return ModelFormula(learner, suffix, ParameterOptions(params, free, bounds, priors, split), signals)


def parse_formulas(
    models: Iterable[Any], options: ParameterOptions, signals: SignalOptions | None = None
) -> list[ModelFormula]:
    """Each option applies to the models that have its parameter. Only `params` and `free` bring in an add-on."""
    models, add_ons = list(models), {_base_name(name) for name in (*options.params, *options.free)}
    add_ons &= {name for add_on in ADD_ONS for name in settable(add_on)}
    known = [_parameter_names(parse_formula(model, parameter_options())) | add_ons for model in models]

    for own in known:
        own |= {
            name for name in (*options.params, *options.free) if is_slope(name) and without_slopes([name])[0] in own
        }

    def applies(name: str, own: set[str]) -> bool:
        # A name that no model has goes to all of them, so that it is refused.
        if signals and signals.owner(name)[0]:
            return signals.owner(_base_name(name))[1] in READOUT or applies(signals.owner(name)[1], own)
        return _base_name(name) in own or not any(_base_name(name) in each for each in known)

    def restricted(own: set[str]) -> ParameterOptions:
        params, bounds, priors, split = (
            {name: value for name, value in option.items() if applies(name, own)}
            for option in (options.params, options.bounds, options.priors, options.split)
        )
        return ParameterOptions(params, [name for name in options.free if applies(name, own)], bounds, priors, split)

    return [parse_formula(model, restricted(own), signals) for model, own in zip(models, known, strict=True)]


def names_and_models(models: Any) -> tuple[list[str], list[Any]]:
    """From one model, several or a dictionary of them: the names that were given, if any, and the models."""
    if isinstance(models, Mapping):
        return list(map(str, models)), list(models.values())
    return [], list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]


def unique_names(names: list[str]) -> list[str]:
    """Number any repeated names, as in "delta #2"."""
    return [f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def _parameter_names(formula: ModelFormula) -> set[str]:
    learner = load_learner(formula.learner)
    usual = optional_member(learner, "choice")
    rule = CHOICE_RULES["softmax" if usual == "epsilon-greedy" else usual]
    return {public_name(name) for part in (learner, rule) for name in settable(part)} | set(formula.named)


def _with_canonical_names(option: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    given = check_mapping(option, given)
    canonical = {_canonical_name(name): value for name, value in given.items()}
    if len(canonical) < len(given):
        raise InputError(f"{option}= names a parameter twice, under two spellings: {', '.join(given)}")
    return canonical


def _canonical_name(name: object) -> str:
    """`lambda_` becomes lambda, and `go-bias` becomes go_bias."""
    parameter, bracket, level = str(name).strip().partition("[")
    return public_name(parameter.replace("-", "_")) + bracket + level


def _base_name(name: str) -> str:
    """The "alpha" of "alpha[drug]" or "alpha.sd"."""
    return re.split(r"[.\[]", name)[0]


def _assignment(text: str, model: str) -> tuple[str, float | str]:
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise InputError(f'in the model {model!r}, brackets hold NAME=VALUE, as in "two-step(w=0)"')
    with contextlib.suppress(ValueError):
        return _canonical_name(name), float(value)
    return _canonical_name(name), value.strip()
