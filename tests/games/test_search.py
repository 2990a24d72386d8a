"""Tree search against its equations and minimax, and the trainer that learns from it."""

import re
from pathlib import Path

import numpy as np
import pytest

import caudate as cd
from caudate.games.players import Minimax, as_states
from caudate.games.search.api import Search, halving_schedules
from caudate.games.search.kernel import C_SCALE, C_VISIT
from caudate.networks.files import load_contents

TINY = {"blocks": 1, "channels": 8, "batch": 8, "simulations": 4, "minibatch": 16, "buffer": 2000, "reuse": 1}


def ignorant(game):
    """An evaluation with no preferences."""
    return lambda inputs: np.tile(np.float32([*[1] * game.most_moves, 0]), (len(inputs), 1))


def imperfect(game, choose):
    best = Minimax(game).best
    states = as_states(list(best))
    return sum(move.tobytes() not in moves for move, moves in zip(choose(states), best.values(), strict=True))


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="PyTorch comes with the torch extra")


def test_sequential_halving_gives_each_phase_an_equal_share():
    assert halving_schedules(8, 24)[8].tolist() == [0] * 8 + [1] * 4 + [2] * 4 + [3, 3, 4, 4, 5, 5, 6, 6]


@pytest.mark.slow
def test_the_improved_policy_is_danihelkas_softmax_of_completed_values():
    game = cd.games.load_game("tic-tac-toe")
    prior, search = np.arange(9, 0, -1) / 45, Search(game, 1, simulations=2, considered=2)

    def evaluate(inputs):  # The root is worth 0.1; the move to cell 0 leaves the opponent 0.2, and to cell 1, -0.1.
        return np.float32([[*prior, 0.1 + 0.1 * row[9] - 0.2 * row[10]] for row in inputs])

    assert search.run(game.starts(1), evaluate).tolist() == [1]
    visited = np.array([-0.2, 0.1])
    mixed = (0.1 + 2 * prior[:2] @ visited / prior[:2].sum()) / 3
    expected = prior * np.exp((C_VISIT + 1) * C_SCALE * np.array([*visited, *[mixed] * 7]))
    assert search.trees.policies[0] == pytest.approx(expected / expected.sum(), rel=1e-5)


@pytest.mark.slow
def test_noise_draws_moves_from_the_prior():
    game, prior = cd.games.load_game("tic-tac-toe"), np.arange(9, 0, -1) / 45
    search, outputs = Search(game, 4000, 4, 4), np.tile(np.float32([*prior, 0]), (4000, 1))
    draws = [
        search.run(game.starts(4000), lambda inputs: outputs[: len(inputs)], np.random.default_rng(0), workers)
        for workers in (1, 2)
    ]
    assert np.array_equal(*draws)
    assert np.bincount(draws[0]) / 4000 == pytest.approx(prior, abs=0.02)


@pytest.mark.slow
def test_search_alone_plays_all_of_tic_tac_toe_perfectly():
    game = cd.games.load_game("tic-tac-toe")

    def choose(states):
        moves, early = states.copy(), (states != 0).sum(axis=1) < 4
        for rows, simulations in ((early, 6000), (~early, 600)):
            search = Search(game, int(rows.sum()), simulations, 16, width=8)
            search.run(states[rows], ignorant(game))
            moves[rows] = search.chosen()[0]
        return moves

    assert imperfect(game, choose) == 0


@pytest.mark.slow
def test_the_manuals_nim_learns_perfect_play(torch, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "games.md").read_text(encoding="utf-8").split("## Your own game")[1]
    (tmp_path / "nim.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    game, out = cd.games.load_game(f"{tmp_path / 'nim.py'}:Nim"), tmp_path / "nim.safetensors"
    cd.games.self_play(game, preset="search", games=3000, workers=1, out=out)
    player = cd.load_player(game, path=out)
    assert imperfect(game, lambda states: player.choose(states, None, None)) == 0
    assert player.hint("10").moves[0]["move"] == "take-2"


@pytest.mark.slow
@pytest.mark.parametrize(("device", "tolerance"), [("cpu", 1e-6), ("cuda", 2e-3)])
def test_a_frozen_tower_gives_the_towers_outputs(torch, device, tolerance):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    from caudate.games.search.network import new_tower
    from caudate.networks.tower import FrozenTower

    tower = new_tower(cd.games.Go(5), 2, 8)
    inputs = np.random.default_rng(0).integers(2, size=(6, 400), dtype=np.int8)
    tower(torch.from_numpy(inputs))  # Moves the normalisation's running statistics.
    expected = tower.eval()(torch.from_numpy(inputs))
    expected = torch.cat([expected.policy.softmax(1), expected.value.tanh()[:, None]], 1).numpy(force=True)
    frozen = FrozenTower(tower.to(device))
    for order in (1, -1):  # On a GPU, the second call replays the first one's graph.
        assert frozen(inputs[::order].copy()) == pytest.approx(expected[::order], abs=tolerance)


@pytest.mark.slow
def test_targets_are_seen_by_each_turns_player(torch):
    from caudate.games.training.search import SearchedPosition, game_examples

    game = cd.games.Go(5)
    decisions = [SearchedPosition(np.zeros(1), np.zeros(1), value) for value in (0.2, -0.4, 0.6)]
    examples = game_examples(game, decisions, game.read("C3 pass pass"), lam=0.5)
    assert (examples.result.tolist(), examples.lead.tolist()) == ([1, -1, 1], [17.5, -17.5, 17.5])
    assert examples.owners.mean(axis=1).tolist() == [1, -1, 1]
    third = (0.6 + 0.75 + 0.25 * np.tanh(17.5 / 10)) / 2
    second = (-0.4 - third) / 2
    assert examples.value == pytest.approx([(0.2 - second) / 2, second, third])


@pytest.mark.slow
def test_an_experts_move_is_learned_in_every_symmetry(torch, tmp_path):
    (tmp_path / "games.sgf").write_text("(;SZ[5]RE[W+R];B[ab];W[bb])" * 100)
    params = TINY | {"channels": 16, "alpha": 0.01}
    training = cd.games.self_play("go:size=5", params=params, games=1, expert=tmp_path, workers=1)
    training.player.simulations = 0
    assert [training.player.move(move) for move in ("A4", "D1", "E2")] == ["B4", "D2", "D2"]


@pytest.mark.slow
def test_an_interrupted_run_resumes(torch, tmp_path):
    def interrupt(evaluation):
        if evaluation.games >= 8:
            raise KeyboardInterrupt

    out, seen = tmp_path / "go.safetensors", []
    options = {"params": TINY, "games": 16, "workers": 1, "out": out}
    with pytest.raises(KeyboardInterrupt):
        cd.games.self_play("go:size=5", watch=interrupt, **options)
    saved = load_contents(f"{out}.checkpoint")[1]["run"]["games"]
    training = cd.games.self_play("go:size=5", watch=seen.append, **options)
    assert (training.games, training.evaluations[0].games) == (16, 0)
    assert seen[0].games >= saved
    assert training.command.startswith("caudate train game ")
    assert cd.load_player("go", path=out, simulations=8).hint("E5").moves


def test_dice_are_refused():
    with pytest.raises(cd.InputError, match="preset"):
        cd.games.self_play("backgammon", preset="search")
