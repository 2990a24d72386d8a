"""Whole commands, from start to exit, with a cold and a warm compile cache."""

import timing

LINES = [
    "list",
    "solve gym:Taxi-v4",
    "solve gym:Taxi-v4 --out results",
    "run q-learning gym:Taxi-v4",
    "run q-learning gym:Taxi-v4 --out results",
]


def warm(line):
    return min(timing.command(*line.split()) for _ in range(2))


def help_text():
    timing.report("caudate --help", {"best of 5": min(timing.command("--help") for _ in range(5))}, ratios=False)


def small():
    timing.report("Warm", {line: warm(line) for line in LINES}, ratios=False)
    timing.report("Cold", {line: timing.command(*line.split(), cold=True) for line in LINES[1::2]}, ratios=False)


def tour_warm():
    timing.report("caudate tour", {"warm": warm("tour")}, ratios=False)


def tour_cold():
    timing.report("caudate tour", {"cold": timing.command("tour", cold=True)}, ratios=False)


if __name__ == "__main__":
    timing.main({"help": help_text, "small": small, "tour-warm": tour_warm, "tour-cold": tour_cold}, __doc__)
