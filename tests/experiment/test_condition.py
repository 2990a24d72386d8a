import json
import re
import shlex
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import caudate as cd
from caudate.experiment.conditioning import model as models
from caudate.experiment.conditioning.kernel import conditioning_kernel
from caudate.learners.catalogue import CONDITIONING_MODELS

pytestmark = pytest.mark.interpreted

RICH = "[step=0.25] !30A+[p=0.5]/30AB+[size=2]/20B>(tone)-/5+/5- | 20A+[late]"


class Doubter(cd.Learner):
    """Has neither v nor q, and learns half as fast from bad news."""

    alpha = cd.Parameter(0.16, 0, 1)
    striatum = cd.Part("learns")
    weights = cd.Memory("state")
    expected = cd.Signal("the prediction")

    def error(self, t):
        self.expected = self.weights[t.state]
        return t.reward - self.expected

    def release(self, t, delta):
        return delta if delta > 0 else 0.5 * delta

    def update(self, t, delta):
        self.weights[t.state] += self.striatum * self.alpha * delta


@pytest.mark.slow
@pytest.mark.parametrize("model", CONDITIONING_MODELS)
def test_probes_slices_and_workers_change_nothing_and_share_one_kernel(model, monkeypatch):
    plain = cd.condition(model, RICH, runs=2, workers=1)
    monkeypatch.setattr(models, "_WORK_IN_A_SLICE", 2e4)
    probed = cd.condition(model, RICH.replace("| 20A+[late]", "| #B>A+ | 20A+[late]/7#A"), runs=2, workers=2)
    kept = ~probed.trials["probe"].to_numpy()
    assert probed.traces()[kept] == pytest.approx(plain.traces(), abs=1e-9)
    assert probed.strengths == pytest.approx(plain.strengths, abs=1e-9)
    assert np.abs(plain.traces()).max() > 0.1
    assert cd.condition(model, "-").strengths == {}
    assert len(conditioning_kernel(plain.models["all"].spec(), False).signatures) == 1


@pytest.mark.slow
@pytest.mark.parametrize("model", CONDITIONING_MODELS)
def test_neither_later_trials_nor_the_window_change_what_is_learned(model):
    trials = "20A+/20AB+[p=0.5] | 5A- | #A"

    def run(window="", later=" | A-"):
        result = cd.condition(
            model, f"[step=0.25, pause=9{window}] {trials}{later}; other: A+[late]".replace("] ", "] one: ", 1)
        )
        shown = (result.times >= 0) & (result.times <= 1.5)
        return result.traces(group="one")[:46, shown]

    assert np.abs(run()).max() > 0.1
    assert run(later=" | 300A-/30A+[late]") == pytest.approx(run(), abs=1e-9)
    for window in (", before=0, after=0.25", ", before=3, after=5"):
        assert run(window)[:45] == pytest.approx(run()[:45], abs=1e-6)  # In a probe's window nothing is learned.


def test_a_context_is_a_cue_that_stays_and_an_intensity_scales_a_feature():
    in_contexts = cd.condition("rescorla-wagner", "[context=K] 5A+ | 2- | [context=L] 3A-").strengths
    assert in_contexts == pytest.approx(cd.condition("rescorla-wagner", "5AK+ | 2K- | 3AL-").strengths)
    dim = cd.condition("rescorla-wagner", "A[size=0.5]+ | #A", {"alpha": 0.4})
    assert dim.trials["prediction"].tolist() == pytest.approx([0, 0.4 * 0.5])
    (run,) = cd.condition("td-belief-state", "[step=0.5, context=K] 2A+").runs_of()
    assert (
        run.timeline.features[run.timeline.steps[run.timeline.trials["rest"]]["state"]].sum(axis=1).tolist()
        == [1.2] * 2
    )


def test_a_cue_that_comes_again_starts_its_features_again():
    params = {"alpha": 0.5, "gamma": 1, "lambda": 0}
    result = cd.condition("td-serial-compound", "[step=1] A>B>A+ | #A>B>A+", params)
    # The reward taught A's first feature and B's second. A's first is on at each of its onsets.
    assert result.dopamine.query("trial == 2 and -2 <= time <= 0")["value"].tolist() == [0.5, 0, 1]


def test_the_tables_agree_with_one_another():
    result = cd.condition("td-serial-compound", "[step=0.5, after=1] 2A+ | #A", {"alpha": 0.5, "gamma": 1, "lambda": 0})
    assert result.times.tolist() == [-0.5, 0, 0.5, 1, 1.5]
    assert result.traces().tolist() == [[0, 0, 0, 1, 0], [0, 0, 0.5, 0.5, 0], [0, 0.25, 0.5, -0.75, 0]]
    assert (
        result.dopamine.pivot(index="trial", columns="time", values="dopamine").to_numpy().tolist()
        == result.traces().tolist()
    )
    assert result.history["strength"].tolist() == [0.5, 0.75, 0.75]
    last = result.trials.iloc[-1]
    assert (last.phase, last.trial_type, last.probe, last.reward) == (2, "#A", True, 0)
    assert (last.prediction, last.cue_error, last.prediction_error, last.response) == (0.75, 0.25, -0.75, 0.5)


def test_the_error_moves_from_the_reward_to_each_earlier_cue():
    """A weight with a fixed target keeps 1 - alpha of its error on each trial."""
    params = {"alpha": 0.2, "gamma": 1, "lambda": 0}
    trials = cd.condition("td-serial-compound", "[step=1] 50A+ | 50B>A+", params).trials
    np.testing.assert_allclose(trials["prediction_error"][:51], 0.8 ** np.arange(51), atol=1e-9)
    assert trials["prediction_error"][51:].abs().max() < 0.8**50  # From here on, B shares what little is left.
    np.testing.assert_allclose(trials["cue_error"], np.tile(1 - 0.8 ** np.arange(50), 2), atol=1e-4)


@pytest.mark.compiled
def test_readouts():
    result = cd.condition("td-serial-compound", "[step=0.01] + | 400A+ | #A", readout={"baseline": 4, "decay": 0.3})
    rates = result.firing_rate("#A")[0]
    assert (rates[0], rates.min()) == (4, 0)
    lags = np.maximum(result.times - 1, 0)
    shape = (1 - np.exp(-lags / 0.1)) * np.exp(-lags / 0.3)
    assert result.photometry("+")[0] == pytest.approx(shape / shape.max(), abs=1e-4)


def test_groups_come_from_the_design_from_lists_and_from_models():
    design = "one: A+; two: 2A+"
    assert cd.condition("rescorla-wagner", design, groups={"two": {"alpha": 0.5}}).strengths == {
        "one": {"A": 0.16},
        "two": {"A": 0.75},
    }
    swept = cd.condition("rescorla-wagner", design, {"alpha": [0.5, 1]}).strengths
    assert (len(swept), swept["alpha=0.5, two"], swept["alpha=1, one"]) == (4, {"A": 0.75}, {"A": 1})
    shared = cd.condition(["rescorla-wagner", "pearce-hall"], "A+", {"alpha": 0.5, "kappa": [0.1]}).strengths
    assert shared == {"rescorla-wagner": {"A": 0.5}, "pearce-hall, kappa=0.1": {"A": 0.1}}
    both = cd.condition(["rescorla-wagner", "pearce-hall"], "A+")
    assert both.strengths == {"rescorla-wagner": {"A": 0.16}, "pearce-hall": {"A": 0.3}}
    assert both.trials["associability"].tolist() == pytest.approx([np.nan, 1], nan_ok=True)


def test_a_users_learner_has_its_release_signals_and_parts():
    result = cd.condition(Doubter, "A+ | A-", groups={"intact": {}, "lesioned": {"striatum": 0}})
    assert result.strengths == {"intact": {"A": pytest.approx(0.16 * 0.92)}, "lesioned": {"A": 0}}
    second = result.trials.iloc[1]
    assert (second.expected, second.prediction_error) == pytest.approx((0.16, -0.08))


def test_a_users_learner_gets_its_verdicts():
    verdicts = cd.phenomena(Doubter, only=["blocking", "latent-inhibition", "early-reward"]).matrix["Doubter"]
    assert verdicts.tolist() == ["reproduces", "fails", "not applicable"]


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("model", "design", "options", "message"),
    [
        ("rescorla-wagnr", "A+", {}, "did you mean 'rescorla-wagner'"),
        ("rescorla-wagner", "A+", {"params": {"alpha": 2}}, "between 0 and 1"),
        ("rescorla-wagner", "A+", {"params": {"beta": 0.4}}, "unknown parameter"),
        ("td-0", "A+", {"params": {"epsilon": 0.4}}, "unknown parameter"),
        ("q-learning", "A+", {"params": {"epsilon": 0.4}}, "no choices"),
        ("rescorla-wagner", "A+", {"params": {"salience.B": 1}}, "unknown cue"),
        ("rescorla-wagner", "A+", {"params": {"salience": 1}}, "belongs to a cue"),
        ("td-microstimulus", "A+", {"params": {"widht": 1}}, "did you mean 'width'"),
        ("anccr", "A+", {"params": {"representation": "cues"}}, "timed events"),
        ("rescorla-wagner", "A+", {"params": {"representation": "events"}}, "needs_table"),
        ("rescorla-wagner", "a: A+; b: A+", {"groups": {"a": {}, "c": {}}}, "design's own"),
        ("rescorla-wagner", "A+", {"readout": {"gian": 1}}, "did you mean 'gain'"),
        ("rescorla-wagner", 7, {}, "design"),
        ("td-microstimulus", "900A+", {"params": {"alpha": 1, "width": 0.5}}, "diverged"),
    ],
)
def test_refusals(model, design, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.condition(model, design, **options)


@pytest.mark.parametrize(
    ("model", "design", "options"),
    [
        ("rescorla-wagner", "999999999999A+", {}),
        ("rescorla-wagner", "A+", {"runs": 10**12}),
        ("rescorla-wagner", "[step=0.0001] A+[at=1000000]", {}),
        ("td-serial-compound", "[step=0.0001] A+[delay=100]", {}),
        ("td-microstimulus", "A+", {"params": {"microstimuli": 10**12}}),
        ("td-belief-state", "[step=0.0001] A+[delay=100]", {}),
        ("distributional-td", "A+", {"params": {"channels": 10**12}}),
    ],
)
def test_a_design_too_large_for_memory_is_refused_at_once(model, design, options):
    start = time.process_time()
    with pytest.raises(cd.InputError, match="GB of memory"):
        cd.condition(model, design, **options)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("model", ["td-microstimulus", "anccr"])
def test_a_model_of_timed_cues_is_not_run_on_a_task(model):
    with pytest.raises(cd.InputError, match=f"{model} needs a conditioning design"):
        cd.simulate(model, "t-maze", steps=10)


@pytest.mark.filterwarnings("error")
def test_a_design_with_no_cue_is_drawn():
    cd.condition("td-serial-compound", "5+/5-").plot().canvas.draw()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["conditioning", "recordings"])
def test_the_manuals_examples_run(cli, page):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    for line in re.findall(r"^caudate (?:condition|phenomena) .*", text, re.MULTILINE):
        assert cli.succeeds(*shlex.split(line)[1:]).strip()


@pytest.mark.slow
def test_the_command(cli, tmp_path):
    found = cli.json("condition", "rescorla-wagner", "10A+ | 10AB+", "--set", "salience.B=0")
    assert found["strengths"] == pytest.approx({"A": 1 - 0.84**20, "B": 0})
    assert "character 4" in cli.refuses("condition", "rescorla-wagner", "10Ab+")
    assert "model comes first" in cli.refuses("condition", "10A+", "rescorla-wagner")
    assert "microstimuli" in cli.succeeds("list", "td-microstimulus")
    cli.succeeds("condition", "distributional-td,rescorla-wagner", RICH, "--runs", 2, "--seed", 3, "--out", "saved")
    record = json.loads((tmp_path / "saved/run.json").read_text())["settings"]
    again = cd.condition(record["model"], record["design"], record["params"], runs=record["runs"], seed=record["seed"])
    assert pd.read_csv(tmp_path / "saved/dopamine.csv")["dopamine"].to_numpy() == pytest.approx(
        again.dopamine["dopamine"]
    )
    assert (tmp_path / "saved/report.html").read_text(encoding="utf-8").count("<figure") >= 8
