"""Figures and reports show all that a result holds, legibly, and show what the runs really do."""

import shlex

import numpy as np
import pytest
from browsers import chromium
from legibility import check_figures, faults
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from speed import slow_except

import caudate as cd
from caudate.cli.commands import invoke
from caudate.report.drawing.labels import distinct
from caudate.report.results import find_plot

LONG = "the group that was given the drug on the morning of day"
SIDE_BY_SIDE = "condition td-serial-compound,td-microstimulus,td-presence"
COMMANDS = {
    "maze": "solve cliff-walking --gamma 1",
    "variables": "solve access-control --average",
    "blackjack": "run monte-carlo blackjack --policy stick-on-20 --episodes 200",
    "rounds on a map": "iterate slippery-grid --gamma 0.9",
    "rounds of policies": "iterate car-rental --task-set cars=6 --task-set moves=2 --method policy-iteration",
    "rounds of a line": "iterate gambler --gamma 1",
    "rounds as a table": "iterate gym:Taxi-v4",
    "learners": "run 'ucb(c=1,2,4),sample-average,gradient-bandit' bandit --steps 50 --record",
    "nine groups": "run opal probabilistic-selection --treat parkinson --treat levodopa --set beta=1,2,4",
    "cohort": f"run opal probabilistic-selection --runs 2 --set beta={','.join(str(k / 10) for k in range(1, 60))}",
    "lesions": "run actor-critic full-t-maze --episodes 60 --treat 'lesion striosome' --treat 'lesion snc'",
    "long treatments": f"run striatal-q t-maze --steps 200 --treat '{LONG} 1: tonic=2' --treat '{LONG} 2: tonic=3'",
    "place fields": "run successor dyna-maze --steps 2000 --runs 2",
    "probes": "condition td-serial-compound '40A+/40B- | 40AX+/40BY+ | #X/#Y'",
    "models": f"{SIDE_BY_SIDE} 'blocked: 10A+ | 10AB+ | #B; control: 10C+ | 10AB+ | #B'",
    "many cues": f"condition rescorla-wagner '{'/'.join(f'3{cue}+' for cue in 'ABCDEFGHIJKLMN')}'",
    "many groups": f"condition pearce-hall '{'; '.join(f'{LONG} {k}: {k}A+ | #A' for k in range(1, 15))}'",
    "distributions": "condition distributional-td '30A+[p=0.5]/30B+'",
    "selection": "select 0.4 0.6 0 " + " ".join(f"--treat tonic={k}" for k in range(10)),
    "phenomena": "phenomena --samples 0",
    "recovery": "recover delta,gain-loss+stickiness+lapse --task reversal-bandit --subjects 6 --method map",
    "backgammon": "hint backgammon 4HPwATDgc/ABMA 66 --plies 0",
    "noughts": "hint tic-tac-toe .........",
    "rollout": "rollout backgammon 4HPwATDgc/ABMA 31 --trials 36",
    "duel": "duel backgammon shipped:0 random --games 40",
    "self-play": "train tic-tac-toe --games 500 --workers 1",
    "agent": "train dqn gym:FrozenLake-v1 --steps 1500",
}


def groups_and_probes(result):
    """The words that must stand somewhere in a result's figures."""
    if isinstance(result, cd.Conditioning):
        labels = [kind.label for kind in result.design.types()]
        return [*labels, *result.design.cues, *(result.sessions if len(result.sessions) > 1 else ())]
    if isinstance(result, cd.Simulations):
        return list(result.by_learner)
    if isinstance(result, cd.Phenomena):
        return [*result.by_model, *result.verdicts]
    return list(result.settings.get("treatments") or ())


@pytest.mark.parametrize("name", slow_except(COMMANDS, "maze", "variables"))
def test_every_group_model_and_probe_is_drawn_legibly(name, cli):
    result = invoke(shlex.split(COMMANDS[name]))
    words = [word for figure in check_figures(result).values() for word in figure]
    for wanted in groups_and_probes(result):
        assert any(wanted[-24:].replace(" ", "") in word.replace(" ", "") for word in words), wanted


def test_the_check_sees_each_kind_of_fault():
    figure = Figure((3, 2))
    axes = figure.subplots()
    axes.set(xticks=[0, 1], xticklabels=["same", "same"], yticks=[], position=(0.2, 0.2, 0.6, 0.6))
    for x, words in ((0.5, "first"), (0.52, "second"), (1.1, "far outside")):
        axes.text(x, 0.5, words)
    assert faults(figure) == ["'far outside' leaves the figure", "'first' overlaps 'second'", "'same' is there twice"]


@pytest.mark.slow
def test_every_kind_of_figure_has_every_group():
    probes = check_figures(invoke(shlex.split(COMMANDS["probes"])))
    for kind in ("rasters", "dopamine", "photometry", "responses"):
        assert {"#X", "#Y"} <= {word for name, words in probes.items() if name.startswith(kind) for word in words}
    nine = check_figures(invoke(shlex.split(COMMANDS["nine groups"])))
    labels = {f"β = {beta}, {group}" for beta in (1, 2, 4) for group in ("control", "parkinson", "levodopa")}
    for kind in ("curve", "test", "circuit", "prediction-errors"):
        assert labels <= {word for name, words in nine.items() if name.startswith(kind) for word in words}
    maps = check_figures(invoke(shlex.split(COMMANDS["lesions"])))
    captions = [maps[name][0].partition(":")[0] for name in ("values", "values-2", "values-3")]
    assert captions == ["control", "lesion striosome", "lesion snc"]


def test_long_labels_keep_what_tells_them_apart():
    assert distinct([f"{LONG} 1", f"{LONG} 2", "short"]) == [
        "the grou…orning of day 1",
        "the grou…orning of day 2",
        "short",
    ]
    middles = distinct([f"{LONG} {day} of the second week of the study" for day in ("four", "five")])
    assert ["four" in middles[0], "five" in middles[1]] == [True, True]
    assert distinct(["a", "a"]) == ["a", "a (2)"]


def drawn(result, kind):
    axes = find_plot(result, "values").figure().axes[0]
    return axes, [
        each for each in axes.collections if isinstance(each, kind) and each.get_label() in ("routes", "arrows")
    ]


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(10))
def test_the_policy_and_the_arrows_lead_where_the_runs_go(seed):
    runs = cd.simulate("q-learning", "dyna-maze", {"alpha": 0.5}, episodes=300, runs=20, seed=seed)
    task, policy = runs.task, runs.facts()["policy"]
    state, after = task.start.argmax(), task.outcomes.next_state.reshape(-1, 4)
    for _ in range(task.n_states):
        assert task.terminal[state] or policy[state] in runs.policy[:, state]
        state = after[state, policy[state]]
    assert task.terminal[state]

    table = runs.tables()["values"]
    assert table["action"][table["preferred"]].tolist() == [task.action_names[each] for each in policy[~task.terminal]]
    _, (routes,) = drawn(runs, LineCollection)
    moves = {(tuple(start[::-1]), tuple(end[::-1])) for start, end in routes.get_segments()}
    state = task.start.argmax()
    while not task.terminal[state]:
        before, state = state, after[state, runs.policy[0, state]]
        assert (tuple(task.layout.cells[before]), tuple(task.layout.cells[state])) in moves


@pytest.mark.parametrize("turns", [10, 60])
def test_a_large_maze_shows_its_route_from_s_to_g(turns, tmp_path):
    width = 4 * turns + 1
    rows = [row for k in range(turns) for row in ("." * width, ("#" * (width - 1) + ".")[:: 1 - 2 * (k % 2)])]
    (tmp_path / "maze.txt").write_text("\n".join(["S" + rows[0][1:], *rows[1:], "." * (width - 1) + "G"]))
    solution = cd.solve(tmp_path / "maze.txt", 1)
    axes, (route,) = drawn(solution, LineCollection)
    assert len(route.get_segments()) == solution.task.n_states - 1
    assert {text.get_text() for text in axes.texts} == {"S", "G"}
    assert [len(arrows.U) for arrows in drawn(solution, Quiver)[1]] == [solution.task.n_states - 1] * (turns == 10)
    check_figures(solution)


def test_an_omitted_reward_is_marked_above_its_marker():
    result = cd.condition("td-serial-compound", "200A+ | #A")
    *trained, omitted = find_plot(result, "rasters").figure().axes
    (band,), markers = (each.get_data() for each in omitted.patches if each.get_label() == "dips"), omitted.lines[1:]
    assert band.edges[:-1][band.values == omitted.get_ylim()[1]].tolist() == pytest.approx([1.0])
    assert not any(
        each.get_data().values.any() for axes in trained for each in axes.patches if each.get_label() == "dips"
    )
    assert all(each.get_window_extent().y1 <= omitted.bbox.y0 for each in markers)


@pytest.mark.slow
def test_a_networks_noise_does_not_fill_the_bars():
    hint = cd.load_player("tic-tac-toe").hint(".........")
    axes = find_plot(hint, "moves").figure().axes[0]
    assert max(abs(bar.get_width()) for bar in axes.patches) < 0.1 * np.ptp(axes.get_xlim())
    assert "-0.000" not in hint.summary() + "".join(text.get_text() for text in axes.texts)


@pytest.fixture(scope="module")
def study():
    """Forty subjects, of whom thirty choose at random."""
    params = {"beta": [0.0] * 30 + [6.0] * 10}
    return cd.read_trials(cd.simulate("delta", "reversal-bandit", params, cohort=True, steps=80, record=True))


@pytest.mark.slow
def test_a_fits_report_names_every_flagged_subject_and_what_was_read(study, tmp_path):
    fit = cd.fit("delta+stickiness", study)
    check_figures(fit)
    page = (fit.save(tmp_path) / "report.html").read_text(encoding="utf-8")
    flagged = fit.subjects["subject"][fit.subjects["at_chance"]]
    section = page.partition("Flagged subjects</h2>")[2].partition("<h2")[0]
    assert len(flagged) > 20
    assert all(f'data-label="subject">{subject}<' in section for subject in flagged)
    assert study.describe().splitlines()[1] in page


@pytest.mark.slow
def test_sorted_subjects_are_not_given_numbers(study):
    words = check_figures(cd.compare(["delta", "delta+stickiness+lapse", "history-regression"], study))
    assert "The 40 subjects, sorted by their likeliest model" in words["subjects"]


OVERFLOW = """() => [...document.querySelectorAll("main > :not(details), .fitted td, .fitted th, img")]
    .filter(each => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1
                    || each.scrollWidth > each.clientWidth + 1 && each.clientWidth)
    .map(each => each.outerHTML.slice(0, 80))"""
SMALLEST_SCALE = "() => Math.min(...[...document.images].map(i => i.getBoundingClientRect().width / i.naturalWidth))"
BRIGHTNESS = "() => ['color', 'backgroundColor'].map(name => +getComputedStyle(document.body)[name].match(/\\d+/)[0])"


@pytest.mark.slow
def test_pages_fit_a_phone_a_laptop_a_dark_screen_and_a4(study, tmp_path):
    results = [invoke(shlex.split(COMMANDS[name])) for name in ("long treatments", "backgammon", "probes")]
    results += [
        cd.compare(["delta", "delta+stickiness+lapse"], study),
        cd.phenomena(only=["blocking", "overshadowing"], samples=0),
    ]
    pages = [result.save(tmp_path / str(number)) / "report.html" for number, result in enumerate(results)]
    with chromium(tmp_path) as open_window:
        for width, media in ((390, "screen"), (1280, "screen"), (700, "print")):  # A4 inside its margins is 700 wide.
            window = open_window({"width": width, "height": 800}, "")
            for page in pages:
                window.goto(page.as_uri())
                window.page.emulate_media(media=media, color_scheme="dark")
                assert window.evaluate(f"() => matchMedia('{media}').matches")
                assert window.evaluate(OVERFLOW) == []
                assert window.evaluate("() => document.querySelectorAll('.fitted table').length") > 0
                assert window.evaluate(SMALLEST_SCALE) * 9 * 96 / 72 >= 9, "pixels of ordinary text"
                ink, paper = window.evaluate(BRIGHTNESS)
                assert (ink - paper) * (1 if media == "screen" else -1) > 150
