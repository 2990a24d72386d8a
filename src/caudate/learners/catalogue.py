"""The built-in learners by name. Each is imported when it is asked for."""

import importlib
import inspect
from typing import Any

from caudate.core.errors import InputError, unknown_name
from caudate.core.plugins import load_object, names_python_file
from caudate.core.words import dashed
from caudate.learners.protocol import Learner

LEARNERS = {
    "delta": "delta:Delta",
    "gain-loss": "gain_loss:GainLoss",
    "forgetting": "forgetting:Forgetting",
    "kalman": "kalman_bandit:Kalman",
    "two-step": "two_step:TwoStep",
    "two-step-daw": "two_step:DawTwoStep",
    "go-no-go": "go_no_go:GoNoGo",
    "orl": "orl:ORL",
    "monte-carlo": "monte_carlo:MonteCarlo",
    "monte-carlo-control": "monte_carlo:MonteCarloControl",
    "td-0": "td:TDZero",
    "td-lambda": "td:TDLambda",
    "sarsa": "sarsa:Sarsa",
    "sarsa-lambda": "sarsa:SarsaLambda",
    "expected-sarsa": "sarsa:ExpectedSarsa",
    "q-learning": "q_learning:QLearning",
    "double-q": "double_q:DoubleQ",
    "dyna-q": "dyna_q:DynaQ",
    "model-based": "model_based:ModelBased",
    "actor-critic": "actor_critic:ActorCritic",
    "striatal-q": "striatal_q:StriatalQ",
    "opal": "opal:OpAL",
    "opal-star": "opal:OpALStar",
    "selection": "selection:SelectingQ",
    "novelty-bonus": "bonuses:NoveltyBonus",
    "shaping-bonus": "bonuses:ShapingBonus",
    "opponent-serotonin": "opponent:OpponentSerotonin",
    "orbitofrontal": "orbitofrontal:Orbitofrontal",
    "rlwm": "rlwm:RLWM",
    "successor": "successor:Successor",
    "successor-control": "successor:SuccessorControl",
}
CONDITIONING_MODELS = {
    "rescorla-wagner": "rescorla_wagner:RescorlaWagner",
    "configural": "rescorla_wagner:Configural",
    "pearce-hall": "pearce_hall:Hybrid",
    "pearce-kaye-hall": "pearce_hall:PearceKayeHall",
    "mackintosh": "mackintosh:Mackintosh",
    "kalman-rw": "kalman:KalmanRescorlaWagner",
    "td-serial-compound": "real_time:SerialCompoundTD",
    "td-presence": "real_time:PresenceTD",
    "td-microstimulus": "real_time:MicrostimulusTD",
    "td-belief-state": "real_time:BeliefStateTD",
    "kalman-td": "kalman:KalmanTD",
    "distributional-td": "distributional:DistributionalTD",
    "anccr": "anccr:ANCCR",
}
"""These predict and do not choose: they are made for `condition`."""
_PLACES = LEARNERS | CONDITIONING_MODELS


def load_learner(source: Any) -> type[Learner]:
    """The class for a built-in name, for `file.py:name`, or for a subclass of `Learner` or an instance of one."""
    found = source
    if isinstance(source, str):
        found = load_object(source) if names_python_file(source) else _built_in(source)
    if isinstance(found, Learner) and vars(found):
        raise InputError(
            f"give the class {type(found).__name__} and its settings as params; an instance's are not read"
        )
    cls = type(found) if isinstance(found, Learner) else found
    if not (isinstance(cls, type) and issubclass(cls, Learner)):
        raise InputError(f"a learner is a name, FILE.py:NAME or a subclass of caudate.Learner; {source!r} is none")
    return cls


def learner_name(cls: type) -> str:
    """A built-in learner's name in the catalogue; otherwise the class's own."""
    place = f"{cls.__module__.removeprefix('caudate.learners.')}:{cls.__name__}"
    return next((name for name, listed in _PLACES.items() if listed == place), cls.__name__)


def learner_description(source: Any) -> str:
    return (inspect.cleandoc(load_learner(source).__doc__ or "") or " ").splitlines()[0].strip()


def _built_in(name: str) -> Any:
    listed = _PLACES.get(dashed(name))
    if listed is None:
        raise unknown_name("learner", name, _PLACES)
    module, _, cls = listed.partition(":")
    return getattr(importlib.import_module(f"caudate.learners.{module}"), cls)
