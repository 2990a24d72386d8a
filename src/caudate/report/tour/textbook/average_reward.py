"""Chapter 10: the average reward, on the access-control task."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("Chapter 10: the average reward")
    tour.say("""
        Customers who pay 1, 2, 4 or 8 queue for ten servers, and each is accepted or turned away. This never ends, so
        the aim is the most reward a step. Differential SARSA learns how much better than that average each choice is
        (figure 10.5).""")
    runs = tour.run(
        "caudate run differential-sarsa access-control --set alpha=0.01 --steps 2000000 --runs 1", out="servers"
    )
    tour.show(runs, "values")
    learned = runs.activity["average_reward"].tail(10).mean()
    tour.say(f"""
        Exploring on one step in ten, it expects {learned:.2f} a step. It seldom has many servers free, so it knows
        little about those states. The exact solution has no such gaps.""")
    best = tour.run("caudate solve access-control --average", out="best-service")
    tour.show(best, "values")
    tour.say(f"The best policy keeps the last servers for those who pay well, and earns {best.gain:.3f} a step.")
