"""Chapter 4: policy evaluation, policy iteration and value iteration, round by round."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("Chapter 4: dynamic programming")
    tour.say("""
        A walker moves at random until it reaches a corner, and each step costs 1. Sweeps of the Bellman equation
        approach its values slowly, but the greedy policy is optimal from the third on (figure 4.1).""")
    sweeps = tour.run(
        "caudate iterate small-gridworld --gamma 1 --method policy-evaluation --rounds 1000", out="evaluation"
    )
    tour.show(sweeps, "rounds")
    tour.say("""
        Jack rents out cars at two sites, and can move up to five from the first to the second overnight, or back.
        Policy iteration starts by moving none (figure 4.2).""")
    rental = tour.run("caudate iterate car-rental --gamma 0.9 --method policy-iteration --policy 0", out="cars")
    tour.show(rental, "rounds")
    tour.show(rental, "values")
    tour.say(f"""
        The policy is optimal after {len(rental.values) - 1} rounds, and its values run from
        {rental.values[-1].min():.1f} to {rental.values[-1].max():.1f}.""")
    tour.say("""
        A gambler who wins 40% of coin flips needs a capital of 100. The value of a capital is the probability of
        getting there (figure 4.3).""")
    gambler = tour.run("caudate iterate gambler --gamma 1 --in-place", out="gambler")
    tour.show(gambler, "rounds")
    tour.show(gambler, "values")
    at_25, at_50, at_75 = gambler.values[-1, [25, 50, 75]]
    tour.say(f"From 25, 50 and 75 it is {at_25:.2f}, {at_50:.2f} and {at_75:.2f}.")
