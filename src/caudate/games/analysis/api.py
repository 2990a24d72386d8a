"""`analyse`: reading matches, and judging their games in parallel."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from caudate.core.errors import InputError
from caudate.core.files import matching, name_order, user_path
from caudate.games.analysis.judge import Judgement, decisions, judge_game
from caudate.games.analysis.result import AnalysedMatch, Analysis
from caudate.games.backgammon.match_reader import read_match
from caudate.games.catalogue import load_game, load_player
from caudate.games.cube.protocol import with_cube
from caudate.games.cube.record import Action, MatchRecord
from caudate.games.game import Game
from caudate.parallel.execution import Folder, study
from caudate.parallel.threads import parallel_map

Source = str | os.PathLike[str] | MatchRecord


def analyse(
    game: str | Game,
    matches: Source | Iterable[Source],
    *,
    plies: int = 2,
    path: str | os.PathLike[str] | None = None,
    jacoby: bool | None = None,
    beavers: bool | None = None,
    workers: int | None = None,
    executor: Any = None,
    resume: Folder = None,
) -> Analysis:
    """Measure each player's errors and luck in recorded matches.

    Args:
        game: "backgammon".
        matches: A .mat file, a folder of them, a pattern such as `club/*.mat` or a `MatchRecord`; or a list of these.
            A file with a fault is left out and named in `failures`, unless that leaves none.
        plies: The turns to look ahead, up to 2.
        path: The file of the network that judges; by default, the one that comes with caudate.
        jacoby: Whether money sessions had the Jacoby rule; by default, as each file's header says.
        beavers: Likewise, whether they allowed beavers.
        workers: The number of threads. It does not change the result.
        executor: Where the games are judged, as in `simulate`.
        resume: A folder that stores the games that have been judged, as in `simulate`.

    Returns:
        An `Analysis`, with the totals of the `players` and their `mistakes`.

    Example:
        >>> _ = cd.games.duel("backgammon", "shipped", "random", games=4, match=1, record="matches")
        >>> analysis = cd.games.analyse("backgammon", "matches", plies=0)
        >>> [(player["name"], player["pr"] < 1) for player in analysis.players]
        [('shipped', True), ('random', False)]
    """
    player = load_player(with_cube(load_game(game)), path=path, plies=plies)
    evaluator, plies, records, failures = player.evaluator, player.plies, [], []
    for source in dict.fromkeys(_sources(matches)):
        try:
            record = source if isinstance(source, MatchRecord) else read_match(source, jacoby=jacoby, beavers=beavers)
            records.append((" v ".join(record.players) if source is record else str(source), record))
        except InputError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"{source} cannot be read: {error.strerror}")
    if not records:
        raise InputError("; ".join(failures) or "no match was given")
    if all(record.date for _, record in records):
        records.sort(key=lambda pair: pair[1].date or "")

    def judge(actions: list[Action]) -> Judgement:
        return judge_game(evaluator, actions, plies)

    games = [each.actions for _, record in records for each in record.games if each.actions]
    with study(executor, resume):
        judgements = iter(parallel_map(judge, games, workers=workers, label="Analysing", portable=True))
    analysed = []
    for file, record in records:
        played = [(number, each.actions) for number, each in enumerate(record.games, 1) if each.actions]
        found = [decision for each in played for decision in decisions(*each, next(judgements))]
        analysed.append(AnalysedMatch(file, record, found))
    settings = {"game": player.game.name, "files": [file for file, _ in records], "judge": player.name, "plies": plies}
    return Analysis(settings | {"jacoby": jacoby, "beavers": beavers}, analysed, failures)


def _sources(matches: Source | Iterable[Source]) -> Iterator[Path | MatchRecord]:
    if isinstance(matches, MatchRecord):
        yield matches
    elif isinstance(matches, Iterable) and not isinstance(matches, str | bytes):
        for each in matches:
            yield from _sources(each)
    elif (path := user_path(matches)).is_dir():
        files = [each for each in path.iterdir() if each.suffix.casefold() in (".mat", ".txt") and each.is_file()]
        if not (files := [each for each in files if not each.name.casefold().startswith((".", "readme"))]):
            raise InputError(f"{path} holds no .mat or .txt file")
        yield from sorted(files, key=lambda each: name_order(each.name))
    elif not path.exists() and (found := matching(path)):
        yield from _sources(sorted(found, key=lambda each: name_order(str(each))))
    else:
        yield path
