from . import games as games
from .core.errors import DivergenceError as DivergenceError
from .core.errors import InputError as InputError
