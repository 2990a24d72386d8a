import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from caudate import InputError
from caudate.games import UNFINISHED, Game, load_game, named_player, self_play

PAGE = (Path(__file__).parents[2] / "docs" / "games.md").read_text(encoding="utf-8").split("## Your own game")[1]
NIM, COMMANDS = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("python", "sh"))


class Race(Game):
    """A toss moves the player 0 or 1 steps, and 2 steps win. The state is each side's steps to go."""

    name, start, outcomes, inputs, most_moves, roll_chances = "race", (2, 2), (-1, 1), (9,), 1, (0.25, 0.75)

    @staticmethod
    def successors(state, roll, states):
        states[0, 0], states[0, 1] = state[1], state[0] - roll
        return 1

    @staticmethod
    def result(state):
        return -1 if state[1] == 0 else UNFINISHED

    @staticmethod
    def encode(state, inputs):
        for unit in range(9):
            inputs[unit] = unit == 3 * state[0] + state[1]


@pytest.mark.slow
def test_the_manuals_nim_learns_to_leave_a_multiple_of_four(cli):
    Path("nim.py").write_text(NIM)
    training, hint, match = (cli.json(*shlex.split(line)[1:]) for line in COMMANDS.splitlines())
    assert (training["strength"], hint["moves"][0]["move"], match["won"]) == (1, "take-2", 0.5)


@pytest.mark.slow
def test_a_game_with_dice_learns_its_exact_value():
    """Each needs a negative binomial number of tosses, and the side that begins wins ties."""
    needs = [(tosses - 1) * 0.75**2 * 0.25 ** (tosses - 2) for tosses in range(2, 60)]
    exact = sum(probability * sum(needs[index:]) for index, probability in enumerate(needs))
    player = self_play(Race, games=20_000, params={"hidden": 16, "alpha": 0.02}, workers=1).player
    assert player.probabilities(player.game.starts(1))[0, 0] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("range(22)", "range(23)", "line 29: IndexError"),
        ("range(22)", "range(21)", "leaves input 21 unset"),
        ("most_moves = 3", "most_moves = 2", "counts 3"),
        ("return -1 if", "return -2 if", "result gives -2"),
        ("- 1 - move", "", "had not ended"),
        ("    start = [21]\n", "", "must define start"),
        ("[-1, 1]", "[0, 1]", "a loss to match each win"),
        ("count = min(3, state[0])", "count = len(list(range(min(3, state[0]))))", "cannot be compiled"),
    ],
)
def test_a_mistake_in_a_game_is_named(cli, right, wrong, cause):
    Path("nim.py").write_text(NIM.replace(right, wrong))
    assert cause in cli.refuses("train", "game", "nim.py:Nim")


@pytest.mark.slow
def test_a_games_compiled_rules_check_their_indices(tmp_path):
    """No game of 21 matches reaches this position, so only the compiled code can notice."""
    source = NIM.replace("inputs[matches] = matches == state[0]", "inputs[matches] = 0\n        inputs[state[0]] = 1")
    (tmp_path / "nim.py").write_text(source)
    with pytest.raises(InputError, match=r"nim\.py, line 30: IndexError"):
        load_game(f"{tmp_path / 'nim.py'}:Nim").encoded(np.array([[40]], np.int8), 22)


def test_minimax_plays_a_position_that_no_game_reaches(tmp_path):
    """Bouton's rule for Nim: leave a multiple of four."""
    (tmp_path / "nim.py").write_text(NIM.replace("start = [21]", "start = [9]"))
    assert named_player(f"{tmp_path / 'nim.py'}:Nim", "minimax").move("19") == "16"
