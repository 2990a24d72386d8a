"""Reports with many groups, models, events and players, whose names are as long as real ones."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from legibility import check_figures, faults

import caudate as cd
from caudate.cli.commands import invoke
from caudate.core.words import aligned, joined
from caudate.report.drawing.labels import wrapped
from caudate.report.drawing.panels import panels, panels_size
from caudate.report.drawing.plot import Plot
from caudate.report.figures.phenomena import plots as phenomena_plots
from caudate.report.page import Page
from caudate.report.results import find_plot

GROUPS = ["Healthy controls", "Parkinson's disease off medication", "Parkinson's disease on medication"]
CONTEXTS = [f"{aim} with {kind} feedback" for aim in ("Avoiding", "Seeking") for kind in ("complete", "partial")]


def shows(words, kind, name):
    """Whether some figure of that kind has the name in full."""
    texts = [text.replace(" ", "") for figure, own in words.items() if figure.startswith(kind) for text in own[1:]]
    return any(name.replace(" ", "") in text for text in texts)


@pytest.mark.parametrize(
    ("label", "lines"),
    [
        ("magazine_head_entry", ["magazine_head_", "entry"]),
        ("delta+stickiness+lapse", ["delta+", "stickiness+lapse"]),
        ("learning_rate[placebo]", ["learning_rate", "[placebo]"]),
        ("td-serial-compound", ["td-serial-", "compound"]),
        ("the last #A+[size=-1]", ["the last", "#A+[size=-1]"]),
        ("electroencephalogram of a rat", ["electroencephal-", "ogram of a rat"]),
    ],
)
def test_lines_end_between_words(label, lines):
    assert wrapped([label], 1.27)[0].splitlines() == lines


def test_a_long_title_of_the_last_panel_stays_in_the_figure():
    def draw(figure):
        for axes in panels(figure, [f"outcomeresponse_{name}" for name in ("gain", "offset", "noise")]):
            axes.plot([-0.125, 0.025])
        figure.supylabel("Signal")

    assert faults(Plot("titles", "", draw, panels_size(3)).figure()) == []


def test_a_wide_table_is_divided_and_loses_no_cell():
    header = ["model", *(f"criterion_{k}" for k in range(12))]
    rows = [[f"delta+lapse{row}", *(f"-{row}00{k}.25" for k in range(12))] for row in (1, 2)]
    page = Page()
    page.summary(joined(aligned([header, *rows])))
    tables = page.html().replace("<wbr>", "").split("<table")[1:]
    assert len(tables) > 1
    assert all(int(re.match(r' class="width-(\d+)', table)[1]) <= 78 for table in tables)
    assert all(">delta+lapse1<" in table for table in tables)
    cells = {cell for table in tables for cell in re.findall(r'data-label="(\w+)">([^<]*)<', table)}
    assert cells == {cell for row in rows for cell in zip(header, row, strict=True)}


@pytest.fixture(scope="module")
def table():
    """Eighteen sessions of six animals in three groups, which differ in their learning rates."""
    params = {"alpha": np.tile([0.15, 0.4, 0.8], 6), "beta": 6.0}
    runs = cd.simulate("delta", "reversal-bandit", params, cohort=True, steps=120, record=True)
    rows = runs.steps[["run", "action", "reward"]].rename(columns={"action": "choice"})
    return rows.assign(
        subject=[f"sub-{run:03d}_site-Paris_task-reversal" for run in rows["run"]],
        diagnosis=np.array(GROUPS)[rows["run"] % 3],
        animal=[f"rat {9 - run % 6}" for run in rows["run"]],
        context=np.array(CONTEXTS)[np.arange(len(rows)) // 30 % 4],
    ).drop(columns="run")


def rows_of(axes):
    """The x of the grey dots in each row, by the row's label, and the x of the blue means."""
    *dots, means = (line.get_xdata().tolist() for line in axes.lines)
    labels = [label.get_text().replace("\n", " ") for label in axes.get_yticklabels()]
    return dict(zip(labels, dots, strict=True)), dict(zip(labels, means, strict=True))


@pytest.mark.slow
def test_a_fit_draws_every_group_and_condition(table):
    fit = cd.fit("delta", cd.read_trials(table), groups="diagnosis", split={"beta": "context"})
    words = check_figures(fit)
    assert all(shows(words, kind, name) for kind in ("conditions", "correlations") for name in CONTEXTS)
    assert all(shows(words, "groups", name) for name in fit.space.names)
    dots, means = rows_of(find_plot(fit, "groups").figure().axes[0])
    estimates = fit.group[fit.group["parameter"] == "alpha"].set_index("statistic")["estimate"]
    assert dots == {name: fit.subjects["alpha"][k::3].tolist() for k, name in enumerate(GROUPS)}
    assert means == {name: estimates[f"mean in diagnosis {name}"] for name in GROUPS}


@pytest.mark.slow
def test_a_fit_draws_every_animal(table):
    fit = cd.fit("delta", cd.read_trials(table), nested_in="animal")
    figure = find_plot(fit, "animals").figure()
    dots, means = rows_of(figure.axes[0])
    assert dots == {f"rat {9 - k}": fit.subjects["alpha"][k::6].tolist() for k in range(6)}
    assert means == fit.animals.query("parameter == 'alpha'").set_index("animal")["estimate"].to_dict()
    assert faults(figure) == []


@pytest.mark.slow
def test_a_comparison_of_many_models_goes_on_to_further_figures(table):
    trials = cd.read_trials(table)
    names = {f"the delta rule at a fixed rate of {alpha / 20:.2f}": alpha / 20 for alpha in range(1, 17)}
    fits = {name: cd.fit("delta", trials, params={"alpha": alpha}, method="map") for name, alpha in names.items()}
    words = check_figures(cd.compare(fits))
    assert all(shows(words, kind, name) for kind in ("models", "subjects") for name in names)
    assert sum(own.count("best") for own in words.values()) == len(["evidence", "held-out", "BIC", "AIC"])


@pytest.mark.slow
def test_a_recovery_names_its_models_in_full_and_has_true_diagonals():
    models = ["delta", "gain-loss+stickiness+lapse"]
    recovery = invoke(shlex.split(f"recover {','.join(models)} --task reversal-bandit --subjects 4 --method map"))
    assert all(shows(check_figures(recovery), "confusion", name) for name in models)
    assert all(axes.get_xlim() == axes.get_ylim() for axes in find_plot(recovery).figure().axes)


@pytest.mark.slow
def test_each_of_many_events_has_its_own_row_in_the_excerpt():
    rng, time = np.random.default_rng(0), np.arange(6000) / 20
    events = {f"magazine_head_entry_{k}": np.arange(10, 280, 20) + rng.uniform(0, 10, 14) for k in range(12)}
    trace = cd.read_trace(pd.DataFrame({"time": time, "signal": rng.normal(size=len(time))}), events, correct=False)
    kernels = cd.fit_kernels(trace, resolution=0.5)
    words = check_figures(kernels)
    assert all(shows(words, kind, name) for kind in ("kernels", "responses", "excerpt") for name in events)
    axes = find_plot(kernels, "excerpt").figure().axes[1]
    for label, marks in zip(axes.get_yticklabels(), axes.collections, strict=True):
        assert len(marks.get_positions()) > 1
        assert set(marks.get_positions()) <= set(events[label.get_text().replace("\n", "")])


@pytest.mark.slow
def test_an_analysis_tells_players_with_long_names_apart(tmp_path):
    invoke([*shlex.split("duel backgammon shipped:0 shipped:0 --match 1 --games 4 --record"), str(tmp_path / "played")])
    names = ["Konstantinos Papadopoulos-Smith", "Konstantinos Papadopoulos-Jones"]
    text = next((tmp_path / "played").glob("*.mat")).read_text(encoding="utf-8")
    (tmp_path / "club.mat").write_text(re.sub(r"(?m)^ .* : 0 .* : 0$", " {} : 0   {} : 0".format(*names), text))
    words = check_figures(cd.games.analyse("backgammon", tmp_path / "club.mat", plies=0))
    assert all(shows(words, "trace", f"errors of {name}") for name in names)


@pytest.mark.slow
def test_the_shortest_duel_shows_its_result_and_interval():
    duel = invoke(shlex.split("duel backgammon shipped:0 random --games 4"))
    axes = find_plot(duel).figure().axes[0]
    assert axes.lines[-1].get_xydata().tolist() == [[4, duel.points_per_game]]
    assert tuple(axes.collections[-1].get_segments()[0][:, 1]) == duel.interval


@pytest.mark.slow
def test_the_longest_measure_of_strength_fits(cli):
    pytest.importorskip("torch", reason="PyTorch comes with the torch extra")
    training = invoke(shlex.split("train game go:size=5 --games 4 --set blocks=1 --set simulations=4 --workers 1"))
    assert shows(check_figures(training), "strength", training.evaluations[0].measure[1:])


@pytest.mark.slow
def test_no_section_of_the_phenomena_is_divided():
    result = cd.phenomena("rescorla-wagner", samples=0)
    figures = [plot.figure().axes[0] for plot in phenomena_plots(result) if plot.name.startswith("matrix")]
    drawn = [[label.get_text() for label in axes.get_yticklabels()] for axes in figures]
    assert drawn == [[title, *(row.id for row in result.sections[title])] for title in ("Behaviour", "Dopamine")]


def test_a_raster_has_a_scale():
    result = cd.condition("td-serial-compound", "20A+ | #A+[early] / #A+[late]")
    assert all(len(axes.get_yticks()) == 2 for axes in find_plot(result, "rasters").figure().axes)
