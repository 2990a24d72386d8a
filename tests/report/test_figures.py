import base64
import re
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver

import caudate as cd
from caudate.report.results import find_plot, plots


def figure(result, name):
    return find_plot(result, name).figure()


def arrows(result):
    """Each arrow of the map as (row, column, rows moved, columns moved)."""
    (quiver,) = (each for each in figure(result, "values").axes[0].collections if isinstance(each, Quiver))
    middle = np.round([quiver.Y + quiver.V / 2, quiver.X + quiver.U / 2])
    return {tuple(arrow) for arrow in np.column_stack([*middle, np.sign(quiver.V), np.sign(quiver.U)]).tolist()}


def test_the_map_shows_the_values_and_the_policy(tmp_path):
    (tmp_path / "maze.txt").write_text("S.\n.G\n")
    solution = cd.solve(tmp_path / "maze.txt", 0.5)
    shown = figure(solution, "values").axes[0].images[-1].get_array().filled(np.nan)
    np.testing.assert_allclose(shown, [[0.5, 1], [1, np.nan]], atol=1e-6)
    assert arrows(solution) == {(0, 0, 1, 0), (0, 0, 0, 1), (0, 1, 1, 0), (1, 0, 0, 1)}, "the start has two best moves"


def test_a_curve_is_the_mean_of_the_runs_within_students_interval():
    runs = cd.simulate("q-learning", "t-maze", episodes=30, runs=10)
    axes = figure(runs, "error").axes[0]
    errors = runs.curves.pivot(index="run", columns="episode", values="error")
    np.testing.assert_allclose(axes.lines[0].get_ydata(), errors.mean())
    x, y = axes.collections[0].get_paths()[0].vertices.T
    assert np.ptp(y[x == 30]) == pytest.approx(2 * 2.2622 * errors[30].sem(), rel=1e-4)  # t(0.975, 9), from tables


def test_a_sweep_has_a_line_for_each_value_of_the_other_parameter():
    runs = cd.simulate("q-learning", "t-maze", {"epsilon": [0.1, 1], "alpha": [0.5, 0.1, 0.3]}, episodes=20, runs=4)
    drawn = figure(runs, "sweep")
    assert [text.get_text() for text in drawn.legends[0].texts] == ["ε = 0.1", "ε = 1"]
    expected = runs.curve[runs.curve["epsilon"] == 1].groupby("alpha")["error"].mean()
    np.testing.assert_allclose(drawn.axes[1].lines[1].get_data(), [expected.index, expected])


def large_maze(folder):
    (folder / "maze.txt").write_text("\n".join(["S" + "." * 299, *["." * 300] * 298, "." * 299 + "G"]))
    return cd.solve(folder / "maze.txt", 0.99)


def odd_names(folder):
    names = ["$\\bad{$", "<script>", "迷路 " + "long " * 100]
    return cd.solve(cd.MDP.from_arrays(np.full((3, 2, 3), 1 / 3), np.eye(3, 2), state_names=names), 0.9)


RESULTS = {
    "large maze": large_maze,
    "odd names": odd_names,
    "long corridor": lambda _: cd.solve(cd.load_task("random-walk", states=50_000), 0.9),
    "bandit": lambda _: cd.solve("bandit", 0.9),
    "one step": lambda _: cd.simulate("q-learning", "t-maze", steps=1, record=True),
    "swept schedules": lambda _: cd.simulate("q-learning", "t-maze", {"epsilon": ["1:0", "1:0.5", 0.1]}, steps=50),
    "large sweep": lambda _: cd.simulate(
        "q-learning", "t-maze", {name: np.linspace(0.1, 0.9, 6) for name in ("alpha", "gamma", "epsilon")}, steps=20
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_awkward_results_draw_small_valid_pictures_without_warnings(make, tmp_path):
    pictures = [plot.picture() for plot in plots(make(tmp_path))]
    assert pictures
    for picture in pictures:
        assert ElementTree.fromstring(picture.data).tag.endswith("svg")
        assert len(picture.data) < 1_000_000


def test_a_report_needs_no_other_file(tmp_path):
    page = (cd.solve("t-maze", 0.5).save(tmp_path) / "report.html").read_text(encoding="utf-8")
    icon, *addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert (icon, len(addresses)) == ("data:,", 2)
    assert all(base64.b64decode(each.removeprefix("data:image/svg+xml;base64,"), validate=True) for each in addresses)


def test_a_figure_that_fails_does_not_stop_the_tables_being_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("caudate.report.figures.solution.draw_map", lambda *arguments, **keywords: 1 / 0)
    with pytest.warns(RuntimeWarning, match="could not be drawn"):
        cd.solve("t-maze", 0.5).save(tmp_path)
    assert (tmp_path / "values.csv").exists()
    assert "could not be drawn" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_only_plot_opens_a_figure_and_nothing_changes_the_users_style(tmp_path):
    pyplot.close("all")
    before, solution = dict(mpl.rcParams), cd.solve("t-maze", 0.5)
    solution.save(tmp_path)
    assert "<img" in solution._repr_html_()
    assert pyplot.get_fignums() == []
    assert solution.plot("action-values") is pyplot.gcf()
    pyplot.close()
    assert dict(mpl.rcParams) == before
    with pytest.raises(cd.InputError, match="did you mean 'values'"):
        solution.plot("value")


def test_what_a_backend_sets_as_it_starts_is_kept():
    def first_figure_in_a_notebook(**options):
        mpl.interactive(True)
        return mpl.figure.Figure(**options)

    with mpl.rc_context({"interactive": False}):
        find_plot(cd.solve("t-maze", 0.5)).figure(first_figure_in_a_notebook)
        assert mpl.is_interactive()
