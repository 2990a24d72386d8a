"""Chapter 5: blackjack."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("Chapter 5: Monte Carlo methods")
    tour.say("""
        A blackjack player sticks only on 20 or 21. The mean of the returns that followed each hand is its value: rough
        after 10,000 games, above all for the rarer hands with an ace, and smooth after 500,000 (figure 5.1). The
        dealer's ace is the card 1.""")
    for games in (10_000, 500_000):
        command = f"caudate run monte-carlo blackjack --policy stick-on-20 --set gamma=1 --episodes {games} --runs 1"
        tour.show(tour.run(command, out=f"blackjack-{games}"), "values")
    tour.say("""
        The book finds the best policy by Monte Carlo control (figure 5.2). Here the rules are known, so it is solved
        exactly.""")
    best = tour.run("caudate solve blackjack --gamma 1", out="best-play")
    tour.show(best, "values")
    tour.say(f"""
        Even so, a game is worth {best.start_value:.3f}. Importance sampling learns the value of sticking on 20 from
        games that are played at random. The hand is a soft 13 against the dealer's 2 (figure 5.3).""")
    sampled = tour.run(
        """caudate run 'off-policy-monte-carlo(sampling=ordinary),off-policy-monte-carlo(sampling=weighted)' blackjack
        --task-set hand=13 --task-set usable_ace=true --task-set dealer=2 --policy stick-on-20 --set gamma=1
        --episodes 10000 --points 10000 --runs 100 --error-at start""",
        out="importance",
    )
    tour.show(sampled, "error")
    ordinary, weighted = (runs.values.mean(axis=0) @ runs.task.start for runs in sampled.by_learner.values())
    exact = next(iter(sampled.by_learner.values())).exact.start_value
    tour.say(f"""
        The weighted estimate is biased at first, but far less noisy. The mean estimates end at {ordinary:.3f} and
        {weighted:.3f}, and the exact value is {exact:.5f}. The book's −0.27726 is itself an estimate.""")
