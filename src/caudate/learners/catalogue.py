"""The built-in learners by name. Each is imported when it is asked for."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from caudate.core.catalogue import load_built_in, load_object, names_python_file
from caudate.core.checks import check_mapping
from caudate.core.errors import InputError
from caudate.core.files import user_path
from caudate.core.words import dashed
from caudate.learners.observations.attach import attach
from caudate.learners.observations.protocol import Observation
from caudate.learners.protocol import Learner

LEARNERS = {
    "delta": "choice_models.delta:Delta",
    "gain-loss": "choice_models.gain_loss:GainLoss",
    "gain-loss-carryover": "choice_models.gain_loss:GainLossCarryover",
    "forgetting": "choice_models.forgetting:Forgetting",
    "kalman": "choice_models.kalman_bandit:Kalman",
    "ewa": "choice_models.ewa:EWA",
    "fictitious": "choice_models.fictitious:Fictitious",
    "fictitious-two-rates": "choice_models.fictitious:FictitiousTwoRates",
    "pearce-hall-choice": "choice_models.associability:PearceHallChoice",
    "reward-punishment": "choice_models.reward_punishment:RewardPunishment",
    "aversive": "choice_models.aversive:Aversive",
    "aversive-chosen": "choice_models.aversive:AversiveChosen",
    "feature-learning": "choice_models.feature_learning:FeatureLearning",
    "rflr": "choice_models.rflr:RFLR",
    "hidden-state": "choice_models.hidden_state:HiddenState",
    "hgf": "choice_models.hgf:HGF",
    "vkf": "choice_models.volatile_kalman:VKF",
    "vkf-binary": "choice_models.volatile_kalman:BinaryVKF",
    "kalman-probit": "choice_models.kalman_probit:KalmanProbit",
    "two-step": "choice_models.two_step:TwoStep",
    "two-step-daw": "choice_models.two_step:DawTwoStep",
    "go-no-go": "choice_models.go_no_go:GoNoGo",
    "orl": "choice_models.orl:ORL",
    "pvl-delta": "choice_models.prospect_valence:PVLDelta",
    "pvl-decay": "choice_models.prospect_valence:PVLDecay",
    "vpp": "choice_models.prospect_valence:VPP",
    "sample-average": "tabular.bandits:SampleAverage",
    "ucb": "tabular.bandits:UCB",
    "gradient-bandit": "tabular.bandits:GradientBandit",
    "monte-carlo": "tabular.monte_carlo:MonteCarlo",
    "monte-carlo-control": "tabular.monte_carlo:MonteCarloControl",
    "off-policy-monte-carlo": "tabular.importance_sampling:OffPolicyMonteCarlo",
    "off-policy-monte-carlo-control": "tabular.importance_sampling:OffPolicyMonteCarloControl",
    "td-0": "tabular.td:TDZero",
    "n-step-td": "tabular.n_step:NStepTD",
    "td-lambda": "tabular.td:TDLambda",
    "sarsa": "tabular.sarsa:Sarsa",
    "n-step-sarsa": "tabular.n_step:NStepSarsa",
    "differential-sarsa": "tabular.differential:DifferentialSarsa",
    "sarsa-lambda": "tabular.sarsa:SarsaLambda",
    "expected-sarsa": "tabular.sarsa:ExpectedSarsa",
    "q-learning": "tabular.q_learning:QLearning",
    "double-q": "tabular.double_q:DoubleQ",
    "dyna-q": "tabular.dyna_q:DynaQ",
    "dyna-q-plus": "tabular.dyna_q:DynaQPlus",
    "prioritised-sweeping": "tabular.prioritised_sweeping:PrioritisedSweeping",
    "model-based": "tabular.model_based:ModelBased",
    "actor-critic": "circuits.actor_critic:ActorCritic",
    "striatal-q": "circuits.striatal_q:StriatalQ",
    "opal": "circuits.opal:OpAL",
    "opal-star": "circuits.opal:OpALStar",
    "selection": "circuits.selection:SelectingQ",
    "novelty-bonus": "circuits.bonuses:NoveltyBonus",
    "shaping-bonus": "circuits.bonuses:ShapingBonus",
    "opponent-serotonin": "circuits.opponent:OpponentSerotonin",
    "orbitofrontal": "circuits.orbitofrontal:Orbitofrontal",
    "rlwm": "circuits.rlwm:RLWM",
    "successor": "tabular.successor:Successor",
    "successor-control": "tabular.successor:SuccessorControl",
}
CONDITIONING_MODELS = {
    "rescorla-wagner": "conditioning.rescorla_wagner:RescorlaWagner",
    "configural": "conditioning.rescorla_wagner:Configural",
    "pearce-hall": "conditioning.pearce_hall:PearceHall",
    "pearce-kaye-hall": "conditioning.pearce_hall:PearceKayeHall",
    "mackintosh": "conditioning.mackintosh:Mackintosh",
    "kalman-rw": "conditioning.kalman:KalmanRescorlaWagner",
    "pearce-configural": "conditioning.pearce_configural:PearceConfigural",
    "cue-to-cue": "conditioning.cue_to_cue:CueToCue",
    "comparator": "conditioning.comparator:Comparator",
    "latent-cause": "conditioning.latent_cause:LatentCause",
    "latent-cause-timed": "conditioning.latent_cause:TimedLatentCause",
    "sop": "conditioning.sop:SOP",
    "td-serial-compound": "conditioning.real_time:SerialCompoundTD",
    "td-presence": "conditioning.real_time:PresenceTD",
    "td-microstimulus": "conditioning.real_time:MicrostimulusTD",
    "td-belief-state": "conditioning.real_time:BeliefStateTD",
    "kalman-td": "conditioning.kalman:KalmanTD",
    "distributional-td": "conditioning.distributional:DistributionalTD",
    "anccr": "conditioning.anccr:ANCCR",
}
"""These predict and do not choose: they are made for `condition`."""
OBSERVATIONS = {
    "ddm": "observations.diffusion:DDM",
    "ddm-pedersen": "observations.diffusion:PedersenDDM",
    "ddm-fontanesi": "observations.diffusion:FontanesiDDM",
    "race": "observations.race:Race",
    "probit": "observations.pairs:Probit",
    "rating": "observations.ratings:Rating",
    "outcome-rating": "observations.ratings:OutcomeRating",
}
"""These follow a learner's name, as in "delta+ddm"."""
CEILINGS = ("history-regression", "gru")
"""These are not learners, and only `compare` takes them."""
_ALL = LEARNERS | CONDITIONING_MODELS
_PACKAGE = "caudate.learners"
_ADDED = re.compile(r"\+(?:(?P<file>[^+()]+\.py):\w+|[\w-]+)(?=[+(]|$)")


def load_learner(source: Any) -> type[Learner]:
    """The class for a built-in name, for `file.py:name`, or for a subclass of `Learner` or an instance of one."""
    found = source
    if is_ceiling(source):
        raise InputError(
            f"{source} is a ceiling, not a learner, and has no parameters to set, fit or simulate; "
            f"give its name alone to compare, beside the learners"
        )
    if isinstance(source, str):
        name, observations = split_observations(source)
        if observations:
            return with_observations(name, *observations)
        found = load_object(source) if names_python_file(source) else load_built_in("learner", source, _ALL, _PACKAGE)
    if isinstance(found, Learner) and vars(found):
        raise InputError(
            f"give the class {type(found).__name__} and its settings as params; an instance's are not read"
        )
    cls = type(found) if isinstance(found, Learner) else found
    if not (isinstance(cls, type) and issubclass(cls, Learner)):
        raise InputError(f"a learner is a name, FILE.py:NAME or a subclass of caudate.Learner; {source!r} is none")
    if issubclass(cls, Observation):
        raise InputError(f"{cls.__name__} inherits from an observation; join the two with caudate.with_observations")
    return cls


def load_observation(source: Any) -> type[Observation]:
    """The class for a built-in name, for `file.py:name`, or for a subclass of `Observation`."""
    found = source
    if isinstance(source, str):
        is_file = names_python_file(source)
        found = load_object(source) if is_file else load_built_in("observation", source, OBSERVATIONS, _PACKAGE)
    if not (isinstance(found, type) and issubclass(found, Observation)):
        raise InputError(f"an observation is a name, FILE.py:NAME or a subclass of caudate.Observation, not {source!r}")
    return found


def split_observations(model: str) -> tuple[str, list[str]]:
    """From "delta+ddm+lapse", the text without its observations, "delta+lapse", and their names."""
    *paths, terms = model.rpartition(".py:")
    model, observations = "".join(paths) + re.sub(r"\s*([+~])\s*", r"\1", terms), []  # R's formulas have spaces.

    def taken_out(added: re.Match[str]) -> str:
        is_file = added["file"] and not user_path(model[: added.end("file")]).is_file()  # A path may hold a plus.
        if not (is_file or dashed(added[0][1:]) in OBSERVATIONS):
            return added[0]
        observations.append(added[0][1:])
        return ""

    return _ADDED.sub(taken_out, model), observations


def with_observations(learner: Any, *observations: Any, by_column: Mapping[str, Any] | None = None) -> type[Learner]:
    """Give a learner observation models, as "delta+ddm" does in a name.

    Args:
        learner: A built-in name, "file.py:name", or a subclass of `Learner`.
        observations: Each a built-in name such as "ddm", "file.py:name", or a subclass of `Observation`.
        by_column: Observations for other columns than their own. Their parameters take the column's name as a prefix.

    Returns:
        A subclass of the learner, which goes wherever a learner does.

    Example:
        >>> model = cd.with_observations("delta", "ddm", by_column={"mood": "outcome-rating"})
        >>> model.__name__, cd.instantiate(model, 1, 2).mood_noise
        ('delta+ddm+mood', 0.3)
    """
    cls: Any = load_learner(learner)
    for column, source in (*((None, each) for each in observations), *check_mapping("by_column", by_column).items()):
        found: Any = load_observation(source)
        cls = attach(cls, f"{learner_name(cls)}+{column or learner_name(found)}", found, learner_name(found), column)
    return cls


def is_ceiling(model: Any) -> bool:
    return isinstance(model, str) and dashed(model) in CEILINGS


def learner_name(cls: type) -> str:
    """A built-in learner's or observation's name in the catalogue; otherwise the class's own."""
    path = f"{cls.__module__}:{cls.__name__}"
    return next(
        (name for name, listed in (_ALL | OBSERVATIONS).items() if f"{_PACKAGE}.{listed}" == path), cls.__name__
    )


def learner_description(source: Any) -> str:
    """The first line of a learner's docstring, or of a built-in observation's."""
    cls = load_observation(source) if dashed(source) in OBSERVATIONS else load_learner(source)
    return (inspect.cleandoc(cls.__doc__ or "") or " ").splitlines()[0].strip()
