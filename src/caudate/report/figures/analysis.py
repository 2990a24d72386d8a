"""The figures of an analysis: progress over matches, each match as a dopamine trace, and the mistakes on boards."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from caudate.games.analysis.judge import Decision
from caudate.games.analysis.result import AnalysedMatch, Analysis
from caudate.games.cube.stakes import BEAVER, DOUBLE, MOVE, PASS, TAKE
from caudate.report.drawing.backgammon import BOARD_SIZE, draw_board, draw_boards
from caudate.report.drawing.equities import draw_equities
from caudate.report.drawing.labels import legend, wrapped
from caudate.report.drawing.plot import Plot, paged, pages
from caudate.report.drawing.style import BLUE, COLOURS, GREEN, GREY, INK, PALE, RED, WIDTH

MOST_TRACES, MOST_BOARDS, _MOST_PLAYERS = 10, 60, 4
_SIZE = WIDTH, 3.6


def plots(analysis: Analysis) -> Iterator[Plot]:
    matches = analysis.matches
    if len(matches) > 1:
        caption = "Each match's PR, where lower is better, with the PR of all matches so far as a line; and its luck."
        regulars = [each["name"] for each in analysis.players if each["matches"] > 1]
        caption += " Players of a single match are left out." * (0 < len(regulars) < len(analysis.players))
        parts = pages(regulars or [each["name"] for each in analysis.players], _MOST_PLAYERS)
        yield from paged(
            "progress", caption, [(partial(_draw_progress, analysis=analysis, names=part), _SIZE) for part in parts]
        )
    for number, match in list(enumerate(matches, 1))[-MOST_TRACES:]:
        if match.decisions:
            caption = (
                f"{PurePath(match.file).name}, from the side of {match.record.players[0]}. Above is the prediction, "
                "and below each prediction error: a roll's luck, or a player's mistake. Good news points up."
                + f" This is match {number} of {len(matches)}; the last {MOST_TRACES} are drawn."
                * (len(matches) > MOST_TRACES)
            )
            name = "trace" if len(matches) == 1 else f"trace-{number}"
            yield Plot(name, caption, partial(_draw_trace, match=match), _SIZE)
    worst = analysis.worst()
    for number, (match, decision) in enumerate(worst[:MOST_BOARDS], 1):
        row, file = match.describe(decision), f"{PurePath(match.file).name}, " * (len(matches) > 1)
        caption = (
            f"Mistake {number} of {len(worst)}: {row['player']} lost {row['error']:.3f} in {file}game {row['game']}, "
            f"turn {row['turn']}. {match.record.players[decision.action.before.side]} is on roll with the light "
            f"chequers: {decision.action.before.stakes.describe()}. {row['position']}"
            + f" The worst {MOST_BOARDS} are drawn, and mistakes.csv has them all."
            * (number == MOST_BOARDS < len(worst))
        )
        draw = partial(_draw_mistake, row=row, decision=decision)
        yield Plot(f"mistake-{number}", caption, draw, (2 * BOARD_SIZE[0], BOARD_SIZE[1]))


def _draw_mistake(figure: Figure, row: dict[str, Any], decision: Decision) -> None:
    played, better = f"Played: {row['played']}", f"Better: {row['best']}"
    if decision.kind == MOVE:
        draw_boards(figure, row["position"], row["dice"], [(played, row["played"], RED), (better, row["best"], BLUE)])
        return
    board, axes = figure.subplots(1, 2, width_ratios=(3, 2))
    draw_board(board, row["position"])
    board.set_title(played)
    bars = {name: f"double, {name}" for name in (TAKE, PASS, BEAVER)} | {
        "no double": "no double",
        "too good": "no double",
    }
    bars[DOUBLE] = min(list(decision.cube_equities)[1:], key=decision.cube_equities.__getitem__)
    draw_equities(axes, decision.cube_equities, {bars[row["played"]]: RED, bars[row["best"]]: BLUE})
    axes.set_yticks(axes.get_yticks(), [name.replace(" ", "\n") for name in decision.cube_equities])
    axes.set_xlabel("Equity of the side on roll")
    axes.set_box_aspect(0.7)
    axes.set_title(better)


def _course(match: AnalysedMatch) -> tuple[np.ndarray, ...]:
    """For each decision: its turn in the match, and the first player's expectation after it, luck and gain by error."""
    rows, turn, length = [], 0, match.record.stakes.length
    for decision in match.decisions:
        _, stakes, on_roll, _ = decision.action.before
        (zero, unit), sign = stakes.scale, 1 - 2 * on_roll
        value = sign * (zero + unit * decision.equity + (0 if length else stakes.score - stakes.opponent_score))
        gain = -(1 - 2 * decision.action.side) * unit * decision.error
        rows.append((turn + (1 if decision.kind == MOVE else 0.5), value, sign * unit * decision.luck, gain))
        turn += decision.kind == MOVE or decision.action.kind == PASS
    turns, values, luck, gains = np.array(rows).T
    return (turns, (1 + values) / 2, luck / 2, gains / 2) if length else (turns, values, luck, gains)


def _draw_trace(figure: Figure, match: AnalysedMatch) -> None:
    above, below = figure.subplots(2, sharex=True)
    (turns, values, luck, gains), names = _course(match), match.record.players
    games, sides = np.array([(each.game, each.action.side) for each in match.decisions]).T
    shown = np.array([each.played != "no double" if isinstance(each.played, str) else True for each in match.decisions])
    doubles = np.array([each.action.kind == DOUBLE for each in match.decisions])
    above.plot(turns[shown], values[shown], color=INK, linewidth=1.1)
    above.plot(turns[doubles], values[doubles], "s", markerfacecolor="white", color=INK, label="double")
    below.axhline(0, color=GREY, linewidth=0.5)
    below.vlines(turns, 0, luck, color=GREY, linewidth=0.9, label="luck")
    for side, colour in enumerate((RED, GREEN)):
        own = (sides == side) & (gains != 0)
        below.vlines(turns[own] + 0.25, 0, gains[own], color=colour, linewidth=1.4, label=f"errors of {names[side]}")
    for game in np.unique(games)[1::2]:
        for axes in (above, below):
            axes.axvspan(turns[games == game][0] - 0.5, turns[games == game][-1] + 0.5, color=PALE, alpha=0.6, lw=0)
    if match.record.stakes.length:
        above.set(ylim=(-0.02, 1.02), ylabel="Chance of the match")
        for axes in (above, below):
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    else:
        above.set_ylabel("Expected lead, in points")
    above.set_title(wrapped([f"{names[0]} against {names[1]}"], WIDTH - 0.9)[0])
    below.set(xlabel="Turn; every other game is shaded", ylabel="Prediction error")
    legend(figure)


def _draw_progress(figure: Figure, analysis: Analysis, names: Sequence[str]) -> None:
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    for player, colour in zip(names, COLOURS, strict=False):
        rows = [row for row in analysis.progress if row["name"] == player and row["pr"] is not None]
        numbers, pr, luck = (np.array([row[name] for row in rows]) for name in ("match", "pr", "luck"))
        counts = np.array([row["unforced_moves"] + row["cube_decisions"] for row in rows])
        above.plot(numbers, np.cumsum(pr * counts) / np.cumsum(counts), color=colour, linewidth=1)
        above.plot(numbers, pr, "o", color=colour)
        below.plot(numbers, luck, "o", color=colour)
    above.set(ylabel="PR", ylim=(0, None))
    below.axhline(0, color=GREY, linewidth=0.5)
    below.set(xlabel="Match", ylabel="Luck")
    below.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    dates = [match.record.date for match in analysis.matches]
    if all(dates):
        below.xaxis.set_major_formatter(
            lambda x, _: f"{x:.0f}\n{str(dates[int(x) - 1])[:10]}" if 1 <= x <= len(dates) else ""
        )
    legend(figure, above.lines[1::2], names)
