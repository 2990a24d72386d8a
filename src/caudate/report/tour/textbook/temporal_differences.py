"""Chapters 6 and 7: the windy gridworld, maximisation bias, and n-step returns."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    _wind(tour)
    _bias(tour)
    _n_steps(tour)


def _wind(tour: Tour) -> None:
    tour.heading("Chapter 6: temporal differences")
    tour.say("""
        A wind blows upwards through the middle of this grid. SARSA reaches the goal more and more often, which bends
        the count of its episodes upwards (example 6.5).""")
    runs = tour.run(
        "caudate run sarsa windy-gridworld --set gamma=1 --set alpha=0.5 --steps 8000 --points 800 --runs 1", out="wind"
    )
    tour.show(runs, "total")
    best = tour.run("caudate solve windy-gridworld --gamma 1", out="best-way")
    tour.show(best, "values")
    tour.say(f"The shortest way overshoots the goal and comes back, in {-best.start_value:.0f} steps.")


def _bias(tour: Tour) -> None:
    tour.say("""
        Going right ends an episode with nothing. Going left leads to ten gambles that each lose 0.1 on average, but the
        largest of ten noisy estimates is usually positive, and Q-learning believes it. Figure 6.5 shows how often each
        learner goes left; this is how often it goes right, which at ε = 0.1 can be 95% at most.""")
    runs = tour.run(
        "caudate run q-learning,double-q maximisation-bias --set gamma=1 --episodes 300 --runs 10000", out="bias"
    )
    tour.show(runs, "optimal")
    single, double = (1 - each.runs["final_optimal"].mean() for each in runs.by_learner.values())
    tour.say(f"In the last 30 episodes Q-learning still goes left {single:.0%} of the time, and Double Q {double:.0%}.")


def _n_steps(tour: Tour) -> None:
    tour.heading("Chapter 7: returns of n steps")
    tour.say("""
        TD(0) waits one step before it trusts a value, and Monte Carlo waits to the end. These are the errors of all
        that lies between, over the first ten episodes of a random walk of 19 states (figure 7.2).""")
    sweep = tour.run(
        """caudate run n-step-td random-walk-19 --set gamma=1 --set n=1,2,4,8,16,32,64,128,256,512
        --set alpha=0,0.02,0.05,0.1,0.15,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1 --episodes 10 --runs 100""",
        out="n-steps",
    )
    tour.show(sweep, "sweep")
    n, alpha = sweep.curve.groupby(["n", "alpha"])["error"].mean().idxmin()
    tour.say(f"""
        The least error is at n = {n:g} and α = {alpha:g}. In a maze, n-step SARSA carries the first reward back over n
        steps at once, as figure 7.4 sketches.""")
    maze = tour.run(
        "caudate run n-step-sarsa dyna-maze --set n=1,10 --set gamma=0.95 --episodes 50 --runs 30", out="n-step-maze"
    )
    tour.show(maze, "curve")
