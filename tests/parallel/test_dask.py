"""On a real scheduler with two worker processes. The expected value is always the same call without a cluster."""

import _thread
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import caudate as cd
from caudate.games.duels import duel
from caudate.games.players import RandomPlayer
from caudate.parallel import cluster as connecting

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"


def assert_same(first, second):
    assert first.to_json() == second.to_json()
    for name, table in first.tables().items():
        pd.testing.assert_frame_equal(table, second.tables()[name], check_exact=True)


def choices():
    return cd.read_trials(cd.simulate("delta", "reversal-bandit", episodes=60, runs=6, record=True))


STUDIES = {
    "sweep": lambda **where: cd.simulate(
        "q-learning", "t-maze", {"alpha": [0.1, "0.5:0.1"]}, steps=200, runs=7, record=True, **where
    ),
    "environment": lambda **where: cd.simulate("q-learning", "gym:Blackjack-v1", steps=100, runs=3, **where),
    "ml": lambda **where: cd.fit("delta", choices(), "ml", **where),
    "eb": lambda **where: cd.fit("delta", choices(), "eb", **where),
    "comparison": lambda **where: cd.compare(["delta", "delta(beta=1)"], choices(), method="map", **where),
    "recovery": lambda **where: cd.recover("delta", "reversal-bandit", subjects=6, trials=60, method="map", **where),
    "duel": lambda **where: duel("tic-tac-toe", "shipped", "random", games=1100, **where),
}


@pytest.mark.parametrize("name", STUDIES)
def test_results_equal_the_local_ones(cluster, name):
    local, before = STUDIES[name](workers=3), sum(cluster.parts_run())
    assert_same(STUDIES[name](workers=3, executor=cluster.client), local)
    assert sum(cluster.parts_run()) >= before + 3


def test_the_cluster_listens_on_loopback_alone(cluster):
    sockets = [
        each
        for process in (cluster.scheduler, *cluster.workers)
        for each in psutil.Process(process.pid).net_connections()
    ]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_any_executor_will_do():
    with ThreadPoolExecutor(2) as pool:
        assert_same(STUDIES["sweep"](executor=pool), STUDIES["sweep"]())


@pytest.mark.parametrize(
    "line",
    [
        "run mine.py:Optimist mine.py:Coins --task-set bias=0.9 --set rate=0.1,0.5 --steps 50",
        "recover mine.py:Optimist --task mine.py:Coins --subjects 4 --trials 40 --method map",
        "duel tic-tac-toe minimax random --games 600",
    ],
)
def test_commands_take_a_scheduler_and_send_the_users_file(cluster, cli, own_file, line):
    before = sum(cluster.parts_run())
    assert cli.json(*line.split(), "--scheduler", cluster.address) == cli.json(*line.split())
    assert sum(cluster.parts_run()) > before


_BOTH_WAYS = """
def both_ways():
    here, there = (cd.simulate(Optimist, Coins, episodes=40, runs=5, record=True, executor=each) for each in PLACES)
    assert here.steps.equals(there.steps) and (here.memory["count"] == there.memory["count"]).all()
    fits = [cd.fit(Optimist, cd.read_trials(here), "map", executor=each) for each in PLACES]
    assert fits[0].subjects.equals(fits[1].subjects)
    return here.q.sum(), cd.fit(Optimist, choices, "map", executor=PLACES[1]).log_likelihood

choices = cd.read_trials(cd.simulate("delta", "reversal-bandit", episodes=60, runs=3, record=True))
first = both_ways()
print("same")
"""


@pytest.mark.parametrize("kind", ["script", "module", "notebook"])
def test_own_code_travels(cluster, own_file, kind):
    """As in a notebook, code given with -c has no file, and a global that it reads may change between calls."""
    code = "import caudate as cd\nfrom mine import Coins, Optimist\n" if kind == "module" else own_file.read_text()
    code += f"PLACES = None, {cluster.address!r}\n{_BOTH_WAYS}"
    Path("script.py").write_text(code)
    changed = "BONUS = 0.5\nassert all(new != old for new, old in zip(both_ways(), first))"
    before, start = sum(cluster.parts_run()), ["-c", code + changed] if kind == "notebook" else ["script.py"]
    ended = subprocess.run([sys.executable, *start], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("same\n", "")
    assert sum(cluster.parts_run()) > before


def test_a_signal_is_fitted_with_a_file_that_workers_cannot_see(cluster, own_file):
    table = pd.DataFrame(
        {"subject": np.repeat(["a", "b"], 20), "trial_type": "A+", "signal": np.tile(0.8 ** np.arange(20), 2)}
    )
    own_file.write_text(
        "from caudate.learners.conditioning.rescorla_wagner import RescorlaWagner\nclass Mine(RescorlaWagner): ..."
    )

    def fit(**where):
        return cd.fit_signal("mine.py:Mine", cd.read_signal(table), "ml", starts=2, workers=2, **where)

    assert_same(fit(executor=cluster.client, resume="parts"), local := fit())
    before = cluster.parts_run()
    assert_same(fit(executor=cluster.client, resume="parts"), local)
    assert cluster.parts_run() == before, "stored parts are not sent again"


def test_own_game_travels_and_its_moves_come_back(cluster, cli):
    code = re.search(r"## Your own game.*?```python\n(.*?)```", (DOCS / "games.md").read_text(encoding="utf-8"), re.S)[
        1
    ]
    helper = "from caudate.core.compile import rule\n@rule\ndef at_most(most, count): return min(most, count)\n"
    assert "count = min(" in code
    Path("game.py").write_text(helper + code.replace("count = min(", "count = at_most("))
    line = ["duel", "game.py:" + re.search(r"class (\w+)", code)[1], "random", "random", "--games", 600, "--record"]
    assert cli.json(*line, "there.txt", "--scheduler", cluster.address) == cli.json(*line, "here.txt")
    assert Path("there.txt").read_text() == Path("here.txt").read_text()


class Mortal(RandomPlayer):
    """In the middle of a worker's second part, it kills that worker if it can take one of the `lives`."""

    def __init__(self, lives, spared_turns):
        super().__init__(cd.games.load_game("tic-tac-toe"))
        self.lives, self.spared_turns, self.home = lives, spared_turns, os.getpid()

    def choose(self, states, rolls, generator):
        self.spared_turns -= 1
        if self.spared_turns < 0 and os.getpid() != self.home:
            for life in self.lives.iterdir():
                try:
                    life.unlink()
                except FileNotFoundError:
                    continue
                os._exit(9)
        return super().choose(states, rolls, generator)


def test_a_worker_killed_mid_run_loses_nothing(cluster, tmp_path):
    (tmp_path / "life").touch()
    there = duel("tic-tac-toe", Mortal(tmp_path, 12), "random", games=6000, executor=cluster.client)
    cluster.wait_for(lambda: [each.poll() for each in cluster.workers].count(9) == 1)
    assert_same(there, duel("tic-tac-toe", "random", "random", games=6000))


def test_a_part_that_kills_every_worker_ends_the_study_with_one_line(cluster, tmp_path):
    for life in "ab":
        (tmp_path / life).touch()
    with pytest.raises(cd.WorkerError, match=r"^workers died while they ran a part"):
        duel("tic-tac-toe", Mortal(tmp_path, 0), "random", games=4, executor=cluster.client)
    cluster.wait_for(lambda: all(each.poll() for each in cluster.workers))


def test_ctrl_c_frees_the_workers(cluster):
    def busy():
        return sum(cluster.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def interrupt():
        cluster.wait_for(lambda: busy() == 2)
        _thread.interrupt_main()  # Like Ctrl-C on Windows, this does not wake a thread that waits.

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            cd.simulate("q-learning", "t-maze", steps=1e15, runs=4, workers=4, executor=cluster.client)
    finally:
        signal.signal(signal.SIGINT, before)
    cluster.wait_for(lambda: not busy())
    assert_same(STUDIES["sweep"](executor=cluster.client), STUDIES["sweep"]())
    assert [each.poll() for each in cluster.workers] == [None, None]


def test_a_mistake_on_a_worker_gets_the_local_message(cluster, cli, own_file):
    own_file.write_text(own_file.read_text().replace("self.count +=", "self.cuont +="))
    line = ["run", "mine.py:Optimist", "t-maze"]
    there = cli.refuses(*line, "--scheduler", cluster.address)
    assert "cuont" in there
    assert there == cli.refuses(*line)


def test_workers_with_another_version_are_refused(cluster, monkeypatch):
    ours = connecting.installation() | {"caudate": "0.0.1"}
    monkeypatch.setattr(connecting, "installation", lambda: ours)
    with pytest.raises(cd.InputError, match=r"^a worker has caudate \S+ and this machine 0.0.1; give both the same$"):
        STUDIES["sweep"](executor=cluster.address)


def test_what_cannot_be_sent_is_refused(cluster):
    player = RandomPlayer(cd.games.load_game("tic-tac-toe"))
    player.lock = threading.Lock()
    with pytest.raises(cd.InputError, match=r"cannot be sent to workers: .*lock"):
        duel("tic-tac-toe", player, "random", executor=cluster.client)


def test_a_scheduler_that_has_no_workers_and_then_dies(empty_cluster):
    def kill():
        empty_cluster.wait_for(
            lambda: empty_cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        )
        empty_cluster.client.close()
        empty_cluster.scheduler.kill()

    threading.Thread(target=kill).start()
    with (
        pytest.warns(UserWarning, match="no workers yet"),
        pytest.raises(cd.WorkerError, match="connection to the scheduler was lost"),
    ):
        STUDIES["sweep"](executor=empty_cluster.address)


def test_an_unreachable_scheduler(cli, monkeypatch):
    pytest.importorskip("distributed", reason="Dask comes with the cluster extra")
    monkeypatch.setattr(connecting, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        line = ["run", "q-learning", "t-maze", "--scheduler"]
        assert cli.refuses(*line, address) == f"caudate: no Dask scheduler answered at {address} within 0.5 s\n"
        assert "as a scheduler's address" in cli.refuses(*line, f"tpc://{address}")
        assert "address is empty" in cli.refuses(*line, "")


@pytest.mark.parametrize("module", ["distributed", "cloudpickle"])
def test_a_missing_extra(cli, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert 'pip install ".[cluster]"' in cli.refuses("run", "q-learning", "t-maze", "--scheduler", "127.0.0.1:0")


@pytest.mark.parametrize("executor", [4, np.zeros(2), True])
def test_an_executor_of_the_wrong_kind(executor):
    with pytest.raises(cd.InputError, match="executor must be"):
        STUDIES["sweep"](executor=executor)
