"""The T-maze, solved exactly and then learned."""

import numpy as np

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("The value of a choice")
    tour.say("""
        A rat stands in the crossbar of a T-maze. The left end pays 1 and the right end pays 2, and each step of delay
        multiplies a reward's worth by the discount γ. When the rules of a task are known, the value of every choice
        can be worked out exactly.""")
    best = tour.run("caudate solve t-maze --gamma 0.5", out="t-maze")
    tour.show(best, "values", "The best move in each state, and the state's value. S is the start; G marks the ends.")
    tour.show(best, "action-values")
    left, right = best.q[1]
    tour.say(f"""
        Next to the small reward, this impatient rat does best to take it: going left is worth {left:g}, and the larger
        reward, two steps further off, only {right:g}.""")

    tour.heading("Learning from the error in a prediction")
    tour.say("""
        A real rat is not told the rules. Q-learning predicts the value of a move, makes it, and compares the prediction
        with the reward plus the discounted value of where it landed. The difference is the prediction error δ, and a
        share α of it corrects the prediction. With probability ε the rat tries a move at random.""")
    runs = tour.run(
        "caudate run q-learning t-maze --set gamma=0.5 --set epsilon=0.5 --steps 3000 --runs 20 --record",
        out="t-maze-learned",
    )
    tour.show(runs, "error")
    tour.show(runs, "steps", "Early rewards come as surprises. Once they are predicted, the error vanishes.")
    tour.say(f"""
        From experience alone, the rats' mean action values have come to within
        {np.abs(runs.q.mean(axis=0) - best.q).max():.1g} of the table above.""")
