"""Loading tasks, reading tables and the Gymnasium bridge, in CPU time: python benchmarks/tasks.py"""

import random
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

import caudate as cd
from caudate.core.tables import read_table

STEPS = 20_000


def seconds(job):
    """The best of three calls, so that compiling does not count."""
    spent = []
    for _ in range(3):
        began = time.process_time()
        job()
        spent.append(time.process_time() - began)
    return min(spent)


def files(folder):
    generator, rows = np.random.default_rng(0), np.arange(10**6)
    drawing = np.where(generator.random((1000, 1000)) < 0.1, "#", ".")
    drawing[0, 0], drawing[-1, -1] = "S", "G"
    (maze := folder / "maze.txt").write_text("\n".join(map("".join, drawing)))
    print(f"1000 x 1000 maze with slip: {seconds(lambda: cd.load_task(maze, slip=0.2)):.2f} s")

    trials = {"subject": rows // 200, "choice": generator.choice(["left", "right"], len(rows)), "reward": rows % 2}
    pd.DataFrame(trials | {"rt": generator.random(len(rows)).round(3)}).to_csv(path := folder / "t.csv", index=False)
    ours, theirs = seconds(lambda: read_table(path).typed()), seconds(lambda: pd.read_csv(path))
    print(f"A million rows: {ours:.2f} s; pandas.read_csv {theirs:.2f} s")


def wander(env):
    env.reset(seed=0)
    for action in random.choices(range(env.action_space.n), k=STEPS):
        if any(env.step(action)[2:4]):
            env.reset()


def bridge():
    ours, theirs = (gymnasium.make(name) for name in ("caudate.envs:caudate/cliff-walking-v0", "CliffWalking-v1"))
    rates = [STEPS / seconds(lambda env=env: wander(env)) for env in (ours, theirs)]
    print("The cliff as an environment: {:,.0f} steps/s; Gymnasium's {:,.0f}".format(*rates))
    for name, features in (("Blackjack-v1", None), ("MountainCar-v0", "tiles")):
        task = cd.load_task(f"gym:{name}", features=features)
        learning = seconds(lambda task=task: cd.simulate("q-learning", task, steps=STEPS))
        bare = seconds(lambda task=task: wander(task.env))
        print(f"Q-learning on {name}: {STEPS / learning:,.0f} steps/s; the environment alone {STEPS / bare:,.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        files(Path(scratch))
    bridge()
