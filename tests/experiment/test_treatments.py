"""Lesions, drugs and stimulation: their words, their timing and their groups."""

import json

import numpy as np
import pytest

import caudate as cd
from caudate.experiment.phenomena.circuits import PHENOMENA

pytestmark = pytest.mark.interpreted

ONE_ARM_PAYS = cd.load_task("t-maze", left=-1)


def errors_added(treatment, **length):
    """Nothing is learned, so every group lives the same steps, and the untreated error is the reward."""
    length = length or {"episodes": 30}
    runs = cd.simulate("q-learning", ONE_ARM_PAYS, {"alpha": 0}, treatments=treatment, record=True, **length)
    steps = runs.steps[runs.steps["treatment"] != "control"]
    return steps.assign(added=steps["prediction_error"] - steps["reward"], trial=steps["episode"] + 1)


@pytest.mark.parametrize(
    ("treatment", "added"),
    [
        ("stimulate", "1"),
        ("Stimulate dopamine 0.5 at Reward", "0.5 * (reward > 0)"),
        ("inhibit at punishment on trials 5-20", "-1 * (reward < 0) * (5 <= trial <= 20)"),
        ("stimulate on trials 5 to 20 at no reward", "1 * (reward == 0) * (5 <= trial <= 20)"),
        ("stimulate at action left from trial 10", "1 * (action == 0) * (trial >= 10)"),
        ("stimulate at state 3 until episode 10", "1 * (next_state == 3) * (trial <= 10)"),
        ("stimulate on step 7; inhibit on trial 20", "1 * (step == 6) - 1 * (trial == 20)"),
        ("stimulate, stimulate 3 at reward", "1 + 2 * (reward > 0)"),
        ("silence from trial 15", "-reward * (trial >= 15)"),
        ("bursts=0.5, dips = 3", "-0.5 * reward * (reward > 0) + 2 * reward * (reward < 0)"),
        ("tonic=2", "0.2"),
        ("parkinson", "-0.5 * reward * (reward > 0) - 0.16"),
        ("parkinson, levodopa", "-0.5 * reward * (reward < 0) + 0.16"),
    ],
)
def test_a_treatment_changes_dopamine_only_at_its_events_and_trials(treatment, added):
    steps = errors_added(treatment)
    assert steps["added"].any()
    np.testing.assert_allclose(steps["added"], steps.eval(added), atol=1e-12)


def test_the_control_is_the_untreated_run_and_a_late_treatment_starts_from_it():
    plain = cd.simulate("q-learning", "t-maze", episodes=40, runs=3)
    treated = cd.simulate("q-learning", "t-maze", episodes=40, runs=3, treatments="inhibit from trial 21")
    np.testing.assert_array_equal(treated.q[:3], plain.q)
    control, late = treated.curves["prediction_error"].to_numpy().reshape(2, 3, 40)
    np.testing.assert_array_equal(control[:, :20], late[:, :20])
    assert (late[:, 20] < control[:, 20]).all()


def test_groups_cross_with_sweeps_and_can_be_run_again_from_the_settings():
    runs = cd.simulate("q-learning", "t-maze", {"alpha": [0.1, 0.5]}, steps=99, treatments={"off": "silence at reward"})
    assert list(zip(*runs.swept.values(), strict=True)) == [
        (0.1, "control"),
        (0.1, "off"),
        (0.5, "control"),
        (0.5, "off"),
    ]
    assert list(runs.q.any(axis=(1, 2))) == [True, False, True, False]
    saved = json.loads(runs.to_json())["settings"]
    again = cd.simulate("q-learning", "t-maze", saved["params"], steps=99, treatments=saved["treatments"])
    np.testing.assert_array_equal(again.q, runs.q)


@pytest.mark.parametrize(
    ("learner", "treatment", "message"),
    [
        ("actor-critic", "lesion amygdala", "no part 'amygdala'; its parts are striosome, matrix, stn, vta, snc"),
        ("q-learning", "lesion vta", "no part 'vta'; it names no parts"),
        ("q-learning", "silence snc", "no part 'snc'"),
        ("q-learning", "vta_bursts=2", "unknown parameter of q-learning 'vta_bursts'"),
        ("actor-critic", "lesion", "is not a treatment"),
        ("actor-critic", "lesion stn and matrix", "with commas between several"),
        ("actor-critic", "lesion stn 150%", "between 0 and 100"),
        ("actor-critic", "alpha=0.5 in snc", "alpha cannot be changed in the snc alone"),
        ("actor-critic", "bursts=-1", "bursts must be at least 0"),
        ("actor-critic", "stimulate hard", "must be a finite number"),
        ("actor-critic", "stimulate at cue", "has no event 'cue'"),
        ("actor-critic", "stimulate at test", "has no event 'test'"),
        ("actor-critic", "stimulate at action up", "choose from left, right"),
        ("actor-critic", "stimulate at state 9", "unknown state of t-maze '9'"),
        ("actor-critic", "stimulate on trials 9-3", "must not come after the last"),
        ("actor-critic", "stimulate from trial 11", "there are at most 10 trials"),
        ("actor-critic", "tonic=1:0 at reward", "cannot both follow a schedule"),
        ("actor-critic", ["a: silence", "a: parkinson"], "two groups are called 'a'"),
        ("actor-critic", "", "is empty"),
        ("actor-critic", {"a": {"alpha": 0}}, "written in words"),
        ("striatal-q", "critic=state-values", "all groups must share"),
        ("dyna-q", "planning=0 from trial 5", "only for a whole run"),
    ],
)
def test_refusals(learner, treatment, message):
    with pytest.raises(cd.InputError, match=message):
        cd.simulate(learner, "t-maze", episodes=10, treatments=treatment)


def test_a_task_that_never_ends_has_no_trials_to_count():
    ring = cd.MDP.from_arrays(np.eye(2)[::-1, None], np.ones((2, 1)))
    with pytest.raises(cd.InputError, match="count steps instead"):
        cd.simulate("q-learning", ring, steps=10, treatments="silence until trial 5")


def test_stimulation_at_the_reward_unblocks_a_cue():
    """Rescorla-Wagner's closed form: B gains half of the error that is left, 0.84^10 + 0.5, times 1 - 0.68^10."""
    result = cd.condition("rescorla-wagner", "10A+ | 10AB+", treatments={"laser": "stimulate 0.5 at reward of AB+"})
    for group, pulse in (("control", 0), ("laser", 0.5)):
        assert result.strengths[group]["B"] == pytest.approx((0.84**10 + pulse) * (1 - 0.68**10) / 2)


@pytest.mark.parametrize(
    ("event", "cells"),
    [
        ("cue", {(1, 0.0), (2, -1.0), (2, 0.0), (3, 0.0)}),
        ("cue B", {(2, -1.0)}),
        ("cue A from trial 2", {(2, 0.0), (3, 0.0)}),
        ("reward", {(1, 1.0)}),
        ("no reward of #A-", {(3, 1.0)}),
    ],
)
def test_events_in_a_design(event, cells):
    result = cd.condition("td-0", "A+ | B>A- | #A-", {"alpha": 0}, treatments={"laser": f"stimulate at {event}"})
    rows = result.dopamine.query("group == 'laser' and dopamine != reward")
    assert set(zip(rows["trial"], rows["time"], strict=True)) == cells


@pytest.mark.parametrize(
    ("treatment", "message"),
    [
        ("lesion stn", "its parts are amygdala"),
        ("silence at cue Z", "unknown cue 'Z'"),
        ("silence at reward of B+", "unknown trial type"),
        ("silence at action left", "a design has no event"),
        ("silence on step 3", "count trials instead"),
    ],
)
def test_refusals_in_a_design(treatment, message):
    with pytest.raises(cd.InputError, match=message):
        cd.condition("pearce-hall", "10A+", treatments=treatment)


def test_an_amygdala_lesion_lets_associability_fall_but_not_rise():
    """As in Holland and Gallagher 1993. Ten empty trials leave 0.7^10 of it, which then stays."""
    result = cd.condition("pearce-hall", "10A- | 3A+", treatments={"lesioned": "lesion amygdala"})
    assert result.strengths["lesioned"]["A"] == pytest.approx(1 - (1 - 0.3 * 0.7**10) ** 3)
    assert result.strengths["control"]["A"] == pytest.approx(0.2438, abs=1e-4)  # From an independent prototype.
    diagram = result.plot("circuit").axes[0]
    assert [line.get_marker() for line in diagram.lines] == ["X"]


FAILURES = {
    "novelty": {"novelty-bonus", "actor-critic"},
    "action-discovery": {"actor-critic"},
    "parkinson": {"q-learning"},
    "parkinson-reversal": {"q-learning", "opal-star"},
    "set-size": {"q-learning"},
    "reward-revaluation": {"q-learning"},
    "transition-revaluation": {"q-learning", "successor-control"},
}


@pytest.mark.slow
@pytest.mark.parametrize("row", PHENOMENA, ids=lambda row: row.id)
def test_phenomena(row):
    expected = {name: "fails" if name in FAILURES.get(row.id, ()) else "reproduces" for name in row.models}
    assert cd.phenomena(only=row.id, samples=0).verdicts == {row.id: expected}


@pytest.mark.slow
def test_the_command_line(cli, tmp_path):
    treat = ["--treat", "parkinson", "--treat", "on: levodopa"]
    text = cli.succeeds("run", "opal", "probabilistic-selection", *treat, "--out", "pd")
    assert "avoid_B" in text
    assert "could not be drawn" not in (tmp_path / "pd" / "report.html").read_text(encoding="utf-8")
    assert "go_activity" in (tmp_path / "pd" / "activity.csv").read_text(encoding="utf-8")
    assert cli.json("condition", "pearce-hall", "10A+", "--treat", "off: silence")["strengths"]["off"] == {"A": 0}
    assert cli.succeeds("select", "0.4", "0.6", "--treat", "parkinson").splitlines()[-1].startswith("parkinson ")
    assert "its parts are d1, d2, stn, gpe, gpi" in cli.refuses("select", "0.4", "--treat", "lesion vta")
    assert "between 0 and 1" in cli.refuses("select", "0.4", "6")
