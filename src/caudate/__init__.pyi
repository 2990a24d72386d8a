from . import games as games
from .core.errors import DivergenceError as DivergenceError
from .core.errors import InputError as InputError
from .planning.solution import Solution as Solution
from .planning.solvers import evaluate as evaluate
from .planning.solvers import solve as solve
from .tasks.catalogue import load_task as load_task
from .tasks.mdp import MDP as MDP
