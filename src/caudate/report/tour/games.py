"""Networks that teach themselves tic-tac-toe and backgammon."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("Networks that teach themselves")
    tour.say("""
        A table of values cannot hold every position of a board game, but a network can learn to estimate them. It plays
        both sides, and after each move corrects its prediction of the outcome towards the prediction that follows.
        Nobody shows it a good move. In tic-tac-toe, minimax can check every position that can arise.""")
    training = tour.run(
        "caudate train tic-tac-toe --games 20000 --workers 1 --out learner.safetensors", "self-play", "--report"
    )
    tour.show(training)
    tour.say(f"""
        With random weights, {training.evaluations[0].strength:.0%} of its moves happened to be as good as any; after
        {training.games:,} games, {training.evaluations[-1].strength:.1%}. Leave out `--games`, and it plays on for
        a few seconds to learn the last rare positions.""")
    tour.say("""
        The same idea made TD-Gammon. The backgammon network that comes with caudate also learned from its own games
        alone. Here it ranks the ways to play an opening 3-1:""")
    hint = tour.run("caudate hint backgammon 4HPwATDgc/ABMA 31 --plies 1", out="opening")
    tour.show(hint)
    tour.say(f"""
        It plays {hint.moves[0]["move"]}, and expects to win {hint.moves[0]["win"]:.0%} of the games that follow.
        `caudate train backgammon --seconds 60` grows a player of your own.""")
