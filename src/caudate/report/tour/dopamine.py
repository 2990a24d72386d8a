"""Conditioning, and dopamine as the temporal-difference error."""

from caudate.report.tour.narration import Tour


def section(tour: Tour) -> None:
    tour.heading("Dopamine is a prediction error")
    tour.say("""
        An experiment is one line. `200A+` is 200 trials in which a cue, A, is followed a second later by a reward, and
        `#A` is a probe with no reward, from which nothing is learned. The model is TD(λ), with a feature for each
        moment since the cue, and its error is drawn as the firing of a dopamine neuron.""")
    trained = tour.run("caudate condition td-serial-compound '200A+ | #A' --design-set step=0.2", out="schultz")
    tour.show(trained, "rasters")
    first, last, omitted = (trained.trials.iloc[row] for row in (0, -2, -1))
    tour.say(f"""
        These are the three findings of Schultz, Dayan and Montague (1997). The first reward is unpredicted and brings a
        burst (an error of {first.prediction_error:z.2f}). After learning the burst comes at the cue
        ({last.cue_error:z.2f}) and not at the reward ({last.prediction_error:z.2f}). When the reward is left out,
        firing dips at the moment it was due ({omitted.prediction_error:z.2f}).""")
    _transfer(tour)
    _timing(tour)
    _blocking(tour)


def _transfer(tour: Tour) -> None:
    tour.say("""
        The burst goes to the earliest thing that predicts the reward. Here, after 50 trials, a second cue B is put one
        step before A. With no eligibility trace and no discount, the error moves from the reward to A, and then on to
        B.""")
    moved = tour.run(
        """caudate condition td-serial-compound '[step=1] 50A+ | 50B>A+'
        --set alpha=0.2 --set gamma=1 --set lambda=0""",
        out="transfer",
    )
    tour.show(moved, "errors")
    at = dict(zip(moved.times, moved.traces()[-1], strict=True))
    tour.say(f"On the last trial the error is {at[-1]:z.2f} at B, {at[0]:z.2f} at A and {at[1]:z.2f} at the reward.")


def _timing(tour: Tour) -> None:
    tour.say("""
        What a model does with an early or a late reward depends on how it keeps time. Real neurons burst to both; they
        dip at the usual time before a late reward, but not after an early one (Hollerman and Schultz 1998).""")
    timed = tour.run(
        """caudate condition td-serial-compound,td-microstimulus,td-belief-state
        '1000A+ | #A+[early] / #A+[late]'""",
        out="timing",
    )
    tour.show(timed, "rasters")
    dips, bursts = (
        {group: timed.traces("#A+[early]", group=group)[0, list(timed.times).index(time)] for group in timed.sessions}
        for time in (1, 0.5)
    )
    tour.say(f"""
        The serial compound bursts to the early reward ({bursts["td-serial-compound"]:z.2f}), but then still dips, to
        {dips["td-serial-compound"]:z.2f}, which the neurons do not. Microstimuli have no such dip
        ({dips["td-microstimulus"]:z.2f}), but hardly notice the late reward. A model that infers whether the trial is
        over has none either ({dips["td-belief-state"]:z.2f}), and answers the late reward in full. Both burst only
        weakly to the early reward ({bursts["td-microstimulus"]:z.2f} and {bursts["td-belief-state"]:z.2f}): they take
        it for the one that they were expecting, so the only good news is the shorter wait.""")


def _blocking(tour: Tour) -> None:
    tour.say("""
        With no error there is no learning. If A already predicts the reward, a cue added to it is blocked (Kamin 1969).
        The rule of Rescorla and Wagner (1972), which is TD with one step for a whole trial, explains this.""")
    blocked = tour.run(
        "caudate condition rescorla-wagner 'blocked: 10A+ | 10AB+; control: 10C+ | 10AB+'", out="blocking"
    )
    tour.show(blocked, "strengths")
    tour.say(f"""
        B ends at {blocked.strengths["blocked"]["B"]:.2f}, against {blocked.strengths["control"]["B"]:.2f} in the
        control group. `caudate phenomena` puts every model through dozens of such experiments, and shows where each
        fails.""")
