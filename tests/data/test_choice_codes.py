"""Codes for misses, go, positions and stages: each file reads as the clean one, or is asked about."""

import numpy as np
import pandas as pd
import pytest
from reading import asks, learned, study

import caudate as cd


@pytest.mark.parametrize(("code", "rewards"), [(2, [0, 0, 0]), ("lfet", [1])])
def test_a_rare_code_is_asked_about(code, rewards):
    rows = study().astype({"choice": object})
    rows.loc[: len(rewards) - 1, "choice"], rows.loc[: len(rewards) - 1, "reward"] = code, rewards
    asks(f"missed={code!r}", rows)
    assert cd.read_trials(rows, missed=code).action_names == ["0", "1"]


def test_subjects_with_other_codes_for_the_same_options():
    rows = study()
    rows["choice"] += rows["subject"] == "b"
    asks("some subjects have .* and others", rows)
    assert cd.read_trials(rows, options="0,1,2").n_actions == 3


@pytest.mark.parametrize("words", [("avoid", "approach"), ("no lick", "lick"), ("other", "press"), (2, 1)])
def test_go_comes_second(words):
    rows = study().assign(cue=np.tile([1, 2], 60))
    given = rows.assign(choice=np.array(words, object)[rows["choice"]])
    if words == (2, 1):
        given["rt"] = np.where(rows["choice"], 0.4, np.nan)
    assert learned(given) == learned(rows)
    assert f"{words[0]} is no-go and {words[1]} is go" in cd.read_trials(given).describe()


@pytest.mark.slow
def test_words_that_do_not_say_which_is_go_are_asked_about():
    rows = study(10).assign(cue=np.tile([1, 2], 10))
    words = rows.assign(choice=np.array(["still", "move"])[rows["choice"]])
    with pytest.raises(cd.InputError, match="options='move,still' or options='still,move'"):
        cd.replay("go-no-go", words, {})
    assert "Options: 0 is no-go, 1 is go" in cd.fit("go-no-go", rows, method="map").summary()
    tables = (cd.replay("go-no-go", each, {}) for each in (rows, cd.read_trials(words, options="still,move")))
    assert next(tables)["log_likelihood"].tolist() == next(tables)["log_likelihood"].tolist()


def two_step(n=200):
    rng = np.random.default_rng(0)
    first, common = rng.integers(1, 3, n), rng.random(n) < 0.7
    columns = {"choice1": first, "state2": np.where(common, first, 3 - first), "choice2": rng.integers(1, 3, n)}
    return pd.DataFrame(columns | {"reward": rng.integers(0, 2, n)}), common


@pytest.mark.parametrize("codes", [("rare", "common"), (0, 1), (2, 1), ("R", "C")])
def test_transitions_are_not_taken_for_states(codes):
    rows, common = two_step()
    assert learned(rows.assign(kind=np.array(codes)[1 * common]), state2="kind") == learned(rows)
    assert learned(rows.rename(columns={"state2": "transition"}), state2="transition") == learned(rows)


def test_a_row_for_each_stage(tmp_path):
    rows, _ = two_step(30)
    first = pd.DataFrame({"stage": 1, "choice": rows["choice1"], "rt": 0.3})
    second = pd.DataFrame({"stage": 2, "choice": rows["choice2"], "planet": rows["state2"], "reward": rows["reward"]})
    long = pd.concat([first, second.drop(index=4)]).sort_index(kind="stable")
    long.to_csv(tmp_path / "long.csv", index=False)
    rows.loc[4, "choice2"] = None
    assert learned(long) == learned(tmp_path / "long.csv") == learned(rows)
    assert len(cd.read_trials(study().assign(stage=np.tile(np.repeat([1, 2], 30), 2)))) == 120


OFFERS = pd.DataFrame({"stim_left": [1, 3, 4], "stim_right": [2, 4, 1], "choice": [1, 4, 1], "reward": [5, 6, 7]})


SHOWN = {"offered": "stim_left,stim_right"}


@pytest.mark.parametrize(
    ("codes", "options"),
    [((0, 1), {}), ((1, 2), {}), (("ArrowLeft", "ArrowRight"), {}), (("L", "R"), {}), ("fj", {"positions": "f,j"})],
)
def test_a_choice_may_be_a_position(codes, options):
    rows = OFFERS.assign(side=[codes[0], codes[1], codes[1]])
    assert learned(rows, choice="side", **SHOWN, **options) == learned(OFFERS, **SHOWN)


def test_codes_that_could_be_positions_or_options():
    asks("positions='0,1' or positions='1,0'", OFFERS.assign(choice=[0, 1, 1]), **SHOWN)
    rows = pd.DataFrame({"stim_left": [1, 2, 2], "stim_right": [2, 1, 1], "side": [1, 1, 2], "reward": 1})
    asks("positions='none'", rows, choice="side", **SHOWN)
    assert learned(rows, "action", choice="side", positions="1,2", **SHOWN) == [0, 1, 0]


def test_forgone_feedback_reaches_its_own_option():
    def forgone(rows, **options):
        return np.nan_to_num(cd.read_trials(rows, **options).transitions.forgone).tolist()

    rows = OFFERS.assign(other=[1, 2, 3], pay_right=[1, 6, 7], pay_left=[5, 2, 3])
    assert forgone(rows, forgone="other", **SHOWN) == [[0, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 3]]
    both = {"forgone": "pay_right,pay_left"}
    assert forgone(rows, **both, **SHOWN) == [[5, 1, 0, 0], [0, 0, 2, 6], [7, 0, 0, 3]]
    assert learned(rows.drop(columns="reward"), "reward", **both, **SHOWN) == [5, 6, 7]
    assert forgone(rows.assign(choice=["left", "right", "right"]), **both) == [[5, 1], [2, 6], [3, 7]]


@pytest.mark.parametrize(("column", "options"), [("RT (s)", {}), ("rt_ms", {}), ("latency", {"rt": "latency"})])
def test_reaction_times_tell_which_is_go_under_any_of_their_names(column, options):
    """The reference is the same study with go coded 1 and no-go 0."""
    rows = study().assign(cue=np.tile([1, 2], 60))
    times = np.where(rows["choice"], 400 if column == "rt_ms" else 0.4, np.nan)
    given = rows.assign(choice=2 - rows["choice"], **{column: times})
    assert cd.read_trials(given, **options).transitions.rows["action"].tolist() == rows["choice"].tolist()
