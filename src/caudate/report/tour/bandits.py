"""The delta rule on a bandit whose arms swap."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("When the world changes")
    tour.say("""
        In many experiments on people and animals there is a single situation and a choice between levers. Here one
        lever pays on 80% of trials and the other on 20%, and every 40 trials they swap without warning. The delta rule
        moves the chosen lever's value by α δ, and picks the better lever more often the larger β is.""")
    runs = tour.run(
        "caudate run delta reversal-bandit --set alpha=0.3 --set beta=5 --steps 160 --runs 500 --record", out="reversal"
    )
    tour.show(runs, "choices")
    tour.say("""
        A slow learner is late to notice a swap, and a fast one is thrown by every unlucky trial. The best learning rate
        depends on how often the world changes.""")
    sweep = tour.run(
        """caudate run delta reversal-bandit --set alpha=0.02,0.05,0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1
        --set beta=2,5,10 --steps 400 --runs 200""",
        out="rates",
    )
    tour.show(sweep, "sweep")
