"""The base of learners and tasks."""

from caudate.core import random
from caudate.core.fields import Stream


class Declared:
    """A class whose methods are compiled, with the fields that it declares as attributes of `self`."""

    n_states: int
    n_actions: int
    stream: Stream
    returns: dict[str, str] = {}
    """The kind of value that each method of the protocol must give."""

    def start(self) -> None:
        """Prepare the memory, beyond its initial values, before the first step."""

    def uniform(self) -> float:
        """A random number in [0, 1)."""
        return random.uniform(self.stream)

    def normal(self) -> float:
        """A random number with mean 0 and standard deviation 1."""
        return random.normal(self.stream)

    def below(self, count: int) -> int:
        """A random whole number from 0 to `count` - 1."""
        return random.below(self.stream, count)
