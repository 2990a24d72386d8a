"""Chapter 2: the ten-armed testbed."""

from caudate.report.tour.narration import Tour

_TESTBED = "bandit-testbed --steps 1000 --runs 2000"
_CURVES = f"{_TESTBED} --points 1000"


def section(tour: Tour) -> None:
    tour.heading("Chapter 2: exploring a bandit")
    tour.say("""
        Each of 2,000 runs meets ten arms of its own, whose mean rewards it must find by trying them. A greedy learner
        settles on the first arm that looks good (figure 2.2).""")
    runs = tour.run(f"caudate run sample-average {_CURVES} --set epsilon=0,0.01,0.1", out="greedy")
    tour.show(runs, "curve")
    tour.show(runs, "optimal")
    greedy, _, exploring = runs.setting_means(runs.runs["final_optimal"].to_numpy())
    tour.say(f"""
        In the last 100 steps it picks the best arm {greedy:.0%} of the time, against {exploring:.0%} with ε = 0.1.
        Values that start too high make even a greedy learner try every arm (figure 2.3).""")
    runs = tour.run(
        f"caudate run 'delta(epsilon=0,initial=5),delta(epsilon=0.1)' {_CURVES} --set alpha=0.1", out="optimism"
    )
    tour.show(runs, "optimal")
    tour.say("""
        UCB explores the arms that it is least sure of. The spike comes on step 11, when every arm has had one try and
        the best so far is taken (figure 2.4).""")
    tour.show(tour.run(f"caudate run 'ucb(c=2),sample-average(epsilon=0.1)' {_CURVES}", out="ucb"), "curve")
    tour.say("""
        A gradient bandit learns preferences and no values. Here all rewards are raised by 4, which does no harm as long
        as each is compared with the mean so far (figure 2.5).""")
    runs = tour.run(
        f"caudate run gradient-bandit {_CURVES} --task-set centre=4 --set baseline=1,0 --set alpha=0.1,0.4",
        out="gradient",
    )
    tour.show(runs, "optimal")
    _parameter_study(tour)


def _parameter_study(tour: Tour) -> None:
    tour.say("Each method has a parameter that must be neither too small nor too large (figure 2.6).")
    learners = (
        f"sample-average(epsilon={_powers(-7, -2)}),gradient-bandit(alpha={_powers(-5, 2)}),ucb(c={_powers(-4, 2)}),"
        f"delta(epsilon=0,alpha=0.1,initial={_powers(-2, 2)})"
    )
    study = tour.run(f"caudate run '{learners}' {_TESTBED} --points 1", out="parameters")
    tour.show(study, "sweep")
    best = study.curve.loc[study.curve["reward"].idxmax()]
    tour.say(f"The best is {best['learner']}, with {best['reward']:.2f} a step.")


def _powers(low: int, high: int) -> str:
    return ",".join(f"{2.0**power:g}" for power in range(low, high + 1))
