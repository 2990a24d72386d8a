"""Players, hints, look-ahead and duels on evaluators written in NumPy, against the perceptron's kernels and minimax."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import caudate as cd
from caudate.games import Evaluator, ExpectimaxPlayer, duel, load_game
from caudate.games.duels import play_pairs
from caudate.games.players import Minimax, RandomPlayer, as_states
from caudate.networks.perceptron import layers

TIC_TAC_TOE = load_game("tic-tac-toe")


class NumPyPerceptron(Evaluator):
    """A shipped network's ReLU layers and sigmoid outputs, as matrix products in float64."""

    def __init__(self, name):
        super().__init__(load_game(name))
        self.matrices = [matrix.astype(float) for matrix in layers(cd.load_player(name).network)]

    def probabilities(self, states):
        units = self.game.encoded(states, len(self.matrices[0]) - 1)
        for matrix in self.matrices[:-1]:
            units = np.maximum(units @ matrix[:-1] + matrix[-1], 0)
        return expit(units @ self.matrices[-1][:-1] + self.matrices[-1][-1])


class FromFunction(Evaluator):
    def __init__(self, function):
        super().__init__(TIC_TAC_TOE)
        self.function = function

    def probabilities(self, states):
        assert len(states)
        assert self.game.unfinished(states).all()
        return self.function(states)


@pytest.mark.parametrize("plies", [0, 1, 2])
@pytest.mark.parametrize(
    ("game", "position", "dice"),
    [
        ("tic-tac-toe", "XX.OO....", None),
        ("backgammon", "4HPwATDgc/ABMA", 31),
        ("backgammon", "MAAAEAEAAAAAAA", 42),
    ],
)
@pytest.mark.slow
def test_a_numpy_perceptron_gives_the_kernels_hints(game, position, dice, plies):
    compiled, plain = cd.load_player(game, plies=plies), ExpectimaxPlayer(NumPyPerceptron(game), plies)
    expected = {move["move"]: move for move in compiled.hint(position, dice).moves}
    moves = plain.hint(position, dice).moves
    assert len(moves) == len(expected)
    for move in moves:
        assert move == pytest.approx(expected[move["move"]], abs=2e-4)
    assert plain.equity(position) == pytest.approx(compiled.equity(position), abs=2e-4)


@pytest.mark.parametrize(("most", "margin"), [(1, np.inf), (4, np.inf), (8, 0.05)])
def test_the_fused_shortlist_is_the_general_one(most, margin):
    network, plain = cd.load_player("backgammon").evaluator, NumPyPerceptron("backgammon")
    states, rolls = network.game.starts(21), np.arange(21)
    fused, general = (each.shortlist(states, rolls, most, margin) for each in (network, plain))
    np.testing.assert_array_equal(fused.counts, general.counts)
    np.testing.assert_array_equal(fused.candidates.states, general.candidates.states)
    np.testing.assert_allclose(fused.candidates.probabilities, general.candidates.probabilities, atol=2e-5)
    np.testing.assert_allclose(network.probabilities(states), plain.probabilities(states), atol=2e-5)


def test_minimax_values_as_an_evaluator_play_perfectly():
    minimax = Minimax(TIC_TAC_TOE)
    exact = FromFunction(lambda states: np.array([minimax.value(state) for state in states])[:, None] > [-1, 0])
    states = as_states(list(minimax.best))
    moves = ExpectimaxPlayer(exact).choose(states, np.zeros(len(states), np.int64), None)
    assert all(move.tobytes() in optimal for move, optimal in zip(moves, minimax.best.values(), strict=True))
    match = duel("tic-tac-toe", exact, "random", games=200)
    assert (match.settings["first"], match.points.min(), match.points.max()) == ("FromFunction", 0, 1)


def test_look_ahead_alone_blocks_a_threat():
    indifferent = FromFunction(lambda states: np.full((len(states), 2), 0.5))
    assert [ExpectimaxPlayer(indifferent, plies).move("....O.XX.") for plies in (0, 1)] == [0, 8]


@pytest.mark.slow
def test_luck_is_measured_by_any_evaluator():
    shipped = cd.load_player("backgammon")
    compiled, plain = (
        play_pairs(shipped, RandomPlayer(shipped.game), 1, np.random.default_rng(0), evaluator).luck
        for evaluator in (shipped.evaluator, NumPyPerceptron("backgammon"))
    )
    assert compiled.all()
    np.testing.assert_allclose(plain, compiled, atol=1e-3)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda states: np.zeros(len(states)), r"shape \(9, 2\), not \(9,\)"),
        (lambda states: np.full((len(states), 2), -1), "from 0 to 1, not -1"),
        (lambda states: np.full((len(states), 2), np.nan), "from 0 to 1, not nan"),
    ],
)
def test_what_is_not_a_table_of_probabilities_is_refused(function, cause):
    with pytest.raises(cd.InputError, match=cause):
        ExpectimaxPlayer(FromFunction(function)).move("." * 9)


def test_an_evaluator_of_another_game_is_refused():
    with pytest.raises(cd.InputError, match="plays tic-tac-toe"):
        duel("backgammon", NumPyPerceptron("tic-tac-toe"), "random")


def test_the_manuals_evaluator_takes_the_centre():
    page = (Path(__file__).parents[2] / "docs" / "games.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"## Your own evaluator.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["player"].move("." * 9) == 4
