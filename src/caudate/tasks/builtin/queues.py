"""Tasks that never end, in which customers come and go: car rental, and access to servers."""

import math

import numpy as np

from caudate.core.checks import check_memory
from caudate.core.fields import Count, Numbers, Parameter
from caudate.tasks.builder import TaskBuilder
from caudate.tasks.layout import StateVariables
from caudate.tasks.mdp import MDP


class CarRental(TaskBuilder):
    """Move cars overnight between two sites with Poisson requests and returns (Sutton and Barto 2018, example 4.2)."""

    name = "car-rental"
    cars = Count(20, 1, 100, "the most cars that a site holds")
    moves = Count(5, 1, 100, "the most cars that can be moved in a night")
    price = Parameter(10.0, meaning="reward for each car rented")
    cost = Parameter(2.0, meaning="cost of each car moved")
    requests_first = Parameter(3.0, 0, 100, "mean requests a day at the first site")
    requests_second = Parameter(4.0, 0, 100, "mean requests a day at the second site")
    returns_first = Parameter(3.0, 0, 100, "mean returns a day at the first site")
    returns_second = Parameter(2.0, 0, 100, "mean returns a day at the second site")

    def build(self) -> MDP:
        """An action is the cars moved from the first site to the second. A day pays its expected takings."""
        counts, moved = range(self.cars + 1), np.arange(-self.moves, self.moves + 1)
        check_memory(f"a car rental with {self.cars} cars", 40 * len(counts) ** 4 * len(moved))
        layout = StateVariables({"Cars at the first site": counts, "Cars at the second site": counts}, "Cars moved")
        first, second = np.array(layout.combinations()).T[:, :, None]
        first, second = first - moved, second + moved
        available = (first >= 0) & (second >= 0)
        rented_first, evening_first = self._day(first, self.requests_first, self.returns_first)
        rented_second, evening_second = self._day(second, self.requests_second, self.returns_second)
        return MDP.from_arrays(
            (evening_first[..., :, None] * evening_second[..., None, :]).reshape(*available.shape, -1),
            self.price * (rented_first + rented_second) - self.cost * np.abs(moved),
            available=available,
            state_names=[f"{at_first} and {at_second}" for at_first, at_second in layout.combinations()],
            action_names=moved.tolist(),
            name=self.name,
            layout=layout,
        )

    def _day(self, morning: np.ndarray, requests: float, returns: float) -> tuple[np.ndarray, np.ndarray]:
        """For each number of cars in the morning, the mean number rented, and the distribution of the evening's."""
        size = self.cars + 1
        left, refilled = np.zeros((2, size, size))
        for cars in range(size):
            left[cars, : cars + 1] = _capped_poisson(requests, cars)[::-1]
            refilled[cars, cars:] = _capped_poisson(returns, self.cars - cars)
        morning = morning.clip(0, self.cars)
        return morning - (left @ np.arange(size))[morning], (left @ refilled)[morning]


def _capped_poisson(mean: float, most: int) -> np.ndarray:
    """The probabilities of 0 to `most`, the last of which stands for that many or more."""
    below = math.exp(-mean) * np.cumprod(np.append(1.0, mean / np.arange(1, most + 1)))[:most]
    return np.append(below, max(0.0, 1 - below.sum()))


class AccessControl(TaskBuilder):
    """Accept or reject customers of four priorities at ten servers (Sutton and Barto 2018, example 10.2)."""

    name = "access-control"
    servers = Count(10, 1, 1000, "number of servers")
    freeing = Parameter(0.06, 0, 1, "probability that a busy server becomes free on each step")
    priorities = Numbers((1, 2, 4, 8), "what each kind of customer pays; all are equally likely")

    def build(self) -> MDP:
        from scipy.special import binom

        counts, n_kinds = np.arange(self.servers + 1), len(self.priorities)
        layout = StateVariables({"Priority": self.priorities, "Free servers": counts.tolist()})
        busy, freed = self.servers - counts[:, None], counts - counts[:, None]
        chances = self.freeing ** freed.clip(0) * (1 - self.freeing) ** (self.servers - counts)
        next_free = np.where(freed >= 0, binom(busy, freed.clip(0)) * chances, 0)
        pays, free = np.repeat(self.priorities, len(counts))[:, None], np.tile(counts, n_kinds)[:, None]
        accepted = np.arange(2)
        return MDP.from_arrays(
            np.tile(next_free[(free - accepted).clip(0)], n_kinds) / n_kinds,
            pays * accepted,
            available=free >= accepted,
            start=(free[:, 0] == self.servers) / n_kinds,
            state_names=[f"priority {priority:g} with {servers} free" for priority, servers in layout.combinations()],
            action_names=("reject", "accept"),
            name=self.name,
            layout=layout,
        )
