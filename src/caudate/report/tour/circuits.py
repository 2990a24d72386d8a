"""The basal ganglia as learners, with a lesion, a disease and a drug."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    _actor_and_critic(tour)
    _pathways(tour)
    _selection(tour)


def _actor_and_critic(tour: Tour) -> None:
    tour.heading("Which structure computes what")
    tour.say("""
        In one reading of the basal ganglia, the striosomes are a critic that predicts reward and the matrix around them
        is an actor. Dopamine neurons add up three inputs: the reward, the next state's value through a fast side loop,
        and the last state's value as slow inhibition. That sum is the TD error, and it trains both. It is a hypothesis,
        and so it can be tested: each `--treat` adds a group with a lesion or a drug beside an untreated control.""")
    runs = tour.run(
        "caudate run actor-critic t-maze --episodes 300 --runs 100 --treat 'lesion striosome' --treat 'lesion snc'",
        out="lesions",
    )
    tour.show(runs, "circuit")
    tour.say("""
        These panels are means per step. A lesioned learner wanders, so that its reward is spread over more steps. Next
        is the reward of a whole episode.""")
    tour.show(runs, "curve")
    intact, no_critic, no_actor = runs.runs.groupby("treatment", sort=False)["final_return"].mean()
    tour.say(f"""
        Intact, the learner finds the reward of 2 and earns {intact:.2f} an episode. Without striosomes every reward
        stays a surprise, and nothing reaches the first turn, where the choice is made: {no_critic:.2f}. Without the
        SNc's dopamine the critic still learns, but the actor does not: {no_actor:.2f}.""")


def _pathways(tour: Tour) -> None:
    tour.heading("Go, NoGo and Parkinson's disease")
    tour.say("""
        Bursts of dopamine teach the direct pathway what to do, and dips teach the indirect pathway what to avoid. In
        Frank's task, people learn three pairs of symbols and are then tested on new pairs: do they choose the best
        symbol, A, or avoid the worst, B?""")
    runs = tour.run(
        "caudate run opal probabilistic-selection --runs 2000 --treat parkinson --treat levodopa", out="parkinson"
    )
    tour.show(runs, "test")
    scores = runs.runs.groupby("treatment")[["choose_A", "avoid_B"]].mean()
    (choose_on, avoid_on), (choose_off, avoid_off) = scores.loc["levodopa"], scores.loc["parkinson"]
    tour.say(f"""
        On levodopa the model chooses A more surely than it avoids B, {choose_on:.0%} against {avoid_on:.0%}. Without
        the drug it is {choose_off:.0%} against {avoid_off:.0%}. Patients shift in the same direction.""")


def _selection(tour: Tour) -> None:
    tour.heading("Letting one action through")
    tour.say("""
        The output of the basal ganglia, the GPi, holds back every action. The striatum quietens it in the most salient
        channel while the subthalamic nucleus excites it in all, so that one action alone is released. Dopamine sets the
        balance.""")
    result = tour.run("caudate select 0.4 0.6 0 0 0 0 --treat 'none: tonic=0' --treat 'excess: tonic=4'", out="select")
    tour.show(result, "circuit")
    tour.summary(result.summary())
