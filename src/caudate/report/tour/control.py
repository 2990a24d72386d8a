"""Two ways to learn a policy on the cliff, and a larger task from Gymnasium."""

from caudate.planning.solvers import evaluate
from caudate.report.tour.narration import Tour

_CLIFF = "cliff-walking --set gamma=1 --set alpha=0.5 --episodes 500 --runs 200"


def section(tour: Tour) -> None:
    _cliff(tour)
    _taxi(tour)


def _cliff(tour: Tour) -> None:
    tour.heading("The bold path and the safe one")
    tour.say("""
        Each step from S to G costs 1, and a fall from the cliff costs 100. Both learners below make one move in ten at
        random. Q-learning learns the values of the best policy, as if it would never stumble, and so walks along the
        edge.""")
    bold = tour.run(f"caudate run q-learning {_CLIFF}", out="bold")
    tour.show(bold, "values")
    tour.say("SARSA learns the values of what it really does, stumbles included, and keeps its distance.")
    safe = tour.run(f"caudate run sarsa {_CLIFF}", out="safe")
    tour.show(safe, "values")
    lost = [-runs.runs["final_return"].mean() for runs in (safe, bold)]
    tour.say(f"""
        While they go on exploring, caution pays: over the last 50 episodes SARSA loses {lost[0]:.0f} an episode and
        Q-learning {lost[1]:.0f}.""")


def _taxi(tour: Tour) -> None:
    tour.heading("A task from Gymnasium")
    tour.say("""
        Gymnasium's environments are tasks too. Taxi, in which a driver fetches a passenger and delivers them, has 500
        states. It publishes its table of transitions, so caudate compiles it and solves it as well.""")
    runs = tour.run("caudate run q-learning gym:Taxi-v4 --steps 1e6 --runs 10", out="taxi")
    tour.show(runs, "curve")
    learned = sum(evaluate(runs.task, policy, runs.exact.gamma).start_value for policy in runs.policy) / len(
        runs.policy
    )
    tour.say(f"""
        The curves include the moves made at random. Without those, the learned policies are worth {learned:.3f} on
        average from the start, and the best possible one {runs.exact.start_value:.3f}.""")
