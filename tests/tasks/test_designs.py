import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import caudate as cd
from caudate.tasks.designs.design import Cue, Reward
from caudate.tasks.designs.session import draw_session

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def trial(text):
    (kind,) = cd.load_design(text).types()
    return kind


def labels(text, seed=0):
    return draw_session(cd.load_design(text), "all", seed).per_trial(lambda kind: kind.label).tolist()


@pytest.mark.parametrize(
    ("text", "cues", "rewards", "due"),
    [
        ("A+", [("A", 0, 1)], [(1, 1)], 1),
        ("#A", [("A", 0, 1)], [], 1),
        ("+", [], [(1, 1)], 1),
        ("(red light)B−", [("red light", 0, 1), ("B", 0, 1)], [], 1),
        ("C>B>A+", [("C", -2, -1), ("B", -1, 0), ("A", 0, 1)], [(1, 1)], 1),
        ("A+[early]", [("A", 0, 1)], [(0.5, 1)], 0.5),
        ("A+[late, delay=2]", [("A", 0, 2)], [(3, 1)], 3),
        ("A[for=0.5]+[at=3, size=-2, p=.25]", [("A", 0, 0.5)], [(3, -2, 0.25)], 3),
        ("A[at=-2]B++[at=2]", [("A", -2, 1), ("B", 0, 1)], [(1, 1), (2, 1)], 1),
        ("[delay=4, gap=2] B>A-", [("B", -2, 0), ("A", 0, 4)], [], 4),
        ("[worth.juice=4] A+[kind=Juice, size=0.5]", [("A", 0, 1)], [(1, 2, 1, "juice", 0.5)], 1),
        ("A[size=0.5]>B>A-", [("A", -2, -1, 0.5), ("B", -1, 0), ("A", 0, 1)], [], 1),
    ],
)
def test_a_trial_means_what_the_manual_says(text, cues, rewards, due):
    kind = trial(text)
    assert kind.cues == tuple(Cue(*each) for each in cues)
    assert (kind.rewards, kind.due) == (tuple(Reward(*each) for each in rewards), due)


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("▶", "expected trials"),
        ("10A▶", "+ for a reward"),
        ("10A▶ B+".replace("▶ ", " ▶"), "+ for a reward"),
        ("10▶a+", "capital letter"),
        ("10T▶one+", "capital letter"),
        ("10▶CS+", "long name"),
        ("10A>▶(US)", "reward is not a cue"),
        ("1▶OA+", "letter O"),
        ("10A▶A+", "twice"),
        ("10A+ ▶10B+", "/ for more trials"),
        ("10A+ |▶| 10B+", "expected trials"),
        ("10A+ /▶", "expected trials"),
        ("10A+▶+", "size=2"),
        ("10A+▶-", "/ for more trials"),
        ("▶0A+", "count"),
        ("#▶5A", "before the #"),
        ("10(tone▶+", "close"),
        ("10(tone)+ | #▶(Tone)", "spelt 'tone'"),
        ("10A+[▶siz=2]", "did you mean 'size'"),
        ("10A+[▶p=50]", "between 0 and 1"),
        ("10A+[▶p=nan]", "finite number"),
        ("10A+[p=0,▶5]", "name of a setting"),
        ("10A+[p=1,▶p=1]", "twice"),
        ("10A▶+[early,at=1]", "only one of"),
        ("10A-[▶size=1]", "unrewarded"),
        ("[▶itti=3] A+", "did you mean 'iti'"),
        ("▶[worth.juce=2] A+", "no reward has"),
        ("[worth.juice=2] A▶+[kind=juce]", "did you mean 'juice'"),
        ("A+ | [▶step=1] A+", "whole design"),
        ("A+ | [▶contxt=K] A+", "did you mean 'context'"),
        ("A+ | ▶[context=A] B+", "both a context and a cue"),
        ("[context=box] A+ | ▶[context=Box] A+", "spelt 'box'"),
        ("A+[kind=food] | ▶[worth.fod=0] #A", "no reward has"),
        ("▶10A+; b: 10B+", "needs a name"),
        ("a: A+; ▶A: B+", "two groups"),
    ],
)
def test_a_mistake_is_pointed_at(marked, cause):
    with pytest.raises(cd.InputError, match=re.escape(cause)) as refusal:
        cd.load_design(marked.replace("▶", ""))
    assert f"character {marked.index('▶') + 1}:" in str(refusal.value)
    assert repr(marked) in str(refusal.value)


cue_lists = st.lists(st.sampled_from(["A", "B", "X", "tone", "red light", "é2"]), unique=True, max_size=3)
trial_types = st.tuples(st.integers(1, 12), st.booleans(), cue_lists, st.none() | st.floats(-9, 9))
structures = st.lists(st.tuples(st.booleans(), st.lists(trial_types, min_size=1, max_size=3)), min_size=1, max_size=3)


def written(structure, space=""):
    def one(count, probe, cues, size):
        names = "".join(cue if len(cue) == 1 else f"({cue})" for cue in cues)
        return space.join([str(count), "#" * probe, names, "-" if size is None else f"+[{space}size{space}={size!r}]"])

    return f"{space}|{space}".join("!" * mixed + f"{space}/".join(one(*k) for k in kinds) for mixed, kinds in structure)


@seeded
@given(structures, st.sampled_from(["", " ", "\t\xa0"]), st.integers(0, 99))
def test_a_session_holds_exactly_the_trials_written(structure, space, seed):
    session = draw_session(cd.load_design(written(structure, space)), "all", seed)
    found, wanted = Counter(), Counter()
    for phase, number in zip(session.phases, session.sequence, strict=True):
        kind = session.types[number]
        found[
            phase, kind.probe, tuple(cue.name for cue in kind.cues), kind.rewards[0].value if kind.rewards else None
        ] += 1
    for phase, (_, kinds) in enumerate(structure, 1):
        for count, probe, cues, size in kinds:
            wanted[phase, probe, tuple(cues), size] += count
    assert found == wanted
    assert (np.diff(session.phases) >= 0).all()


@pytest.mark.slow
@settings(seeded, max_examples=500)
@given(structures, st.integers(0, 500), st.sampled_from([*"ab0.,+-|/#!>()[]=:; \n\0é", ""]), st.booleans())
def test_a_typo_is_refused_in_one_line_or_names_only_cues_that_were_written(structure, at, typo, replaces):
    text = written(structure)
    at %= len(text)
    text = text[:at] + typo + text[at + replaces :]
    try:
        design = cd.load_design(text)
    except cd.InputError as error:
        refusal = str(error)
    else:
        assert all(re.search(rf"\( *{re.escape(cue)} *\)", text) or cue in "ABX" for cue in design.cues)
        return
    assert "▶" in refusal
    assert "\n" not in refusal


def test_a_phases_settings_hold_for_the_rest_of_its_group():
    design = cd.load_design(
        "[iti=0, context=K] a: A+[kind=food] | [pause=9, context=L, worth.food=3] A+[kind=food] | A+[kind=food];"
        "b: A+[kind=food] | [rest=100] 2#A | 2A-"
    )
    a, b = draw_session(design, "a"), draw_session(design, "b")
    assert [(kind.context, kind.rewards[0].value) for kind in a.types] == [("K", 1), ("L", 3), ("L", 3)]
    assert {kind.context for kind in b.types} == {"K"}
    assert (a.gaps.tolist(), b.gaps.tolist()) == ([3.5, 10, 10], [3.5, 103.5, 103.5, 103.5, 3.5])


def test_a_table_gives_contexts_intensities_kinds_and_repeated_cues():
    rows = [(1, 0, "A", 0.5), (1, 2, "A", None), (1, 3, "food", None), (2, 30, "A", None), (2, 31, "water", None)]
    table = pd.DataFrame(rows, columns=["trial", "time", "event", "intensity"]).assign(context=[*"KKKLL"])
    first, second = cd.load_design(table, rewards=["food", "water"]).types()
    assert [(cue.on, cue.size) for cue in first.cues] == [(-2, 0.5), (0, 1)]
    assert [(kind.context, kind.rewards[0].kind) for kind in (first, second)] == [("K", "food"), ("L", "water")]


def test_interleaving_spreads_each_type_evenly():
    assert labels("4A+/2B-/2#A") == ["A+", "A+", "B-", "#A"] * 2  # The order that calmr gives.
    assert labels("7A+/2B-").index("B-") == 3


def test_shuffles_and_rewards_follow_the_seed_and_ignore_probes():
    assert labels("!20A+/20B-") == labels("!20A+/20B-") != labels("!20A+/20B-", seed=1)
    plain, probed = (draw_session(cd.load_design(text), "all") for text in ("4000A+[p=.3]", "4000A+[p=.3]/9#A+[p=.5]"))
    given = plain.per_trial(lambda kind: len(kind.rewards))
    assert given.mean() == pytest.approx(0.3, abs=0.025)
    assert np.array_equal(probed.per_trial(lambda kind: len(kind.rewards))[~probed.probes], given)
    assert np.array_equal(probed.gaps[~probed.probes], plain.gaps)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_design_in_a_file(tmp_path, encoding):
    path = tmp_path / "blocking.txt"
    lines = [
        "// Kamin's café",
        "[iti=5]",
        "",
        "blocked: 10A+",
        "  | 10AB+",
        "// The other",
        "control: 10C+ |",
        "10AB+",
        "",
    ]
    path.write_bytes("\r\n".join(lines).encode(encoding))
    design = cd.load_design(path)
    assert design.groups == cd.load_design("blocked: 10A+ | 10AB+; control: 10C+ | 10AB+").groups
    assert design.timing.iti == 5
    assert cd.load_design(design.origin["design"]).groups == design.groups


def test_a_file_is_named_in_its_mistakes(tmp_path):
    (tmp_path / "a.txt").write_text("one: 10A+\ntwo: 10b+\n")
    with pytest.raises(cd.InputError, match=r"a\.txt, line 2, character 8"):
        cd.load_design(tmp_path / "a.txt")
    with pytest.raises(cd.InputError, match=r"missing\.txt"):
        cd.load_design(str(tmp_path / "missing.txt"))


EVENTS = (
    "time,event,size\n10,tone,\n11.5,reward,2\n40,light,\n41,tone,\n42.5,Reward,\n70,tone,\n73,tone,\n99,reward,1\n"
)


@pytest.mark.parametrize("name", ["events.csv", "events.txt"])
def test_a_table_of_events_is_split_into_trials(tmp_path, name):
    (tmp_path / name).write_text(EVENTS)
    session = draw_session(cd.load_design(tmp_path / name), "all")
    assert session.per_trial(lambda kind: kind.label).tolist() == [
        "(tone)+",
        "(light)>(tone)+",
        "(tone)-",
        "(tone)-",
        "+",
    ]
    assert np.cumsum(session.gaps).tolist() == [10, 41, 70, 73, 97.5]
    assert session.types[0][1:3] == ((Cue("tone", 0, 1.5),), (Reward(1.5, 2),))
    assert session.types[1].cues == (Cue("light", -1, 1.5), Cue("tone", 0, 1.5))


def test_an_unrewarded_cue_lasts_as_it_does_when_rewarded():
    table = pd.DataFrame({"time": [0, 3, 40], "event": ["A", "US", "A"]})
    rewarded, omitted = cd.load_design(table).types()
    assert (omitted.cues, omitted.due) == (rewarded.cues, 3)


def test_trials_sessions_and_subjects_come_from_their_columns():
    rows = [
        (who, day, k, ms, name)
        for who in "xy"
        for day in (1, 2)
        for k in (2, 1)
        for ms, name in [(0, "A"), (800, "US")]
    ]
    design = cd.load_design(pd.DataFrame(rows, columns=["Subject", "Session", "Trial", "time_ms", "Event"]))
    session = draw_session(design, "y")
    assert (list(design.groups), session.phases.tolist()) == (["x", "y"], [1, 1, 2, 2])
    assert session.gaps[1:] == pytest.approx(30.8)
    assert session.types[0].rewards == (Reward(0.8, 1),)


def test_no_event_becomes_a_cue_by_accident():
    table = pd.DataFrame({"time": [1, 1.5, 2], "event": ["tone", "lick", "water"]})
    with pytest.raises(cd.InputError, match="rewards="):
        cd.load_design(table)
    with pytest.raises(cd.InputError, match="'lick' does not look like a cue"):
        cd.load_design(table, rewards="water")
    assert cd.load_design(table, rewards="water", cues=["Tone"]).cues == ["tone"]


@pytest.mark.parametrize("spelling", ["TRAIN", "train.", "ｔｒａｉｎ"])
@pytest.mark.slow
def test_a_phase_spelt_in_two_ways_keeps_a_cue_with_its_reward(spelling):
    """One rewarded trial at the default rate gives a strength of 0.16."""
    events = pd.DataFrame({"time": [1.5, 3.5], "event": ["tone", "Reward."], "phase": [spelling, "train"]})
    assert cd.condition("rescorla-wagner", events).strengths == pytest.approx({"tone": 0.16})


def test_none_ends_a_context():
    design = cd.load_design("[context=X] A+ | [context=None] A-")
    assert [kind.context for kind in design.types()] == ["X", None]


@pytest.mark.parametrize(
    "columns",
    [
        {"time": [0, 2], "duration_ms": [500, None]},
        {"time_ms": [0, 2000], "Duration (s)": [0.5, None]},
        {"Onset [ms]": [0, 2000], "duration": [500, None]},
    ],
)
def test_times_and_durations_are_each_in_their_own_unit(columns):
    """Each table is the design A[for=0.5]+[at=2]."""
    (kind,) = cd.load_design(pd.DataFrame(columns | {"event": ["A", "US"]})).types()
    assert (kind.cues[0].off, kind.rewards[0].time) == (0.5, 2)
