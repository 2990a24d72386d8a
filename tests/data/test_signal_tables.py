import pandas as pd
import pytest

import caudate as cd

ROWS = pd.DataFrame({"subject": list("baba"), "trial_type": "A+", "signal": [1, 2, 3, 4], "dose": [5, None, 5, 2]})


def test_interleaved_subjects_keep_their_rows_and_covariates():
    recording = cd.read_signal(ROWS)
    assert {name: rows.tolist() for name, rows in recording.rows.items()} == {"b": [0, 2], "a": [1, 3]}
    assert recording.per_subject("Dose").to_dict() == {"b": 5, "a": 2}
    with pytest.raises(cd.InputError, match=r"row 2, column 'signal'.*one value a subject"):
        recording.per_subject("signal")


def test_timing_keywords_reach_the_design():
    recording = cd.read_signal(ROWS, step=0.1, iti=12)
    assert (recording.design.timing.step, recording.design.timing.iti, recording.settings["step"]) == (0.1, 12, 0.1)
    with pytest.raises(TypeError, match="keyword argument 'stepp'"):
        cd.read_signal(ROWS, stepp=1)


def test_animals_are_told_apart_under_any_usual_name():
    for name in ("Mouse", "animal_id", "Neuron"):
        assert list(cd.read_signal(ROWS.rename(columns={"subject": name})).rows) == ["b", "a"]
    mice = ROWS.rename(columns={"subject": "mouse"})
    assert len(cd.read_signal(mice, subject="none").rows) == 1
    with pytest.raises(cd.InputError, match="could be in any of mouse, cell"):
        cd.read_signal(mice.assign(cell=[1, 1, 2, 2]))


def test_rows_sorted_by_type_are_refused_and_then_put_in_order():
    rows = pd.DataFrame({"trial": range(6), "trial_type": ["A+", "A-"] * 3, "signal": [5, 1, 4, 0, 3, 2]})
    shuffled = rows.sort_values("trial_type", kind="stable")
    with pytest.raises(cd.InputError, match="numbers go back; give order='trial'"):
        cd.read_signal(shuffled)
    recording = cd.read_signal(shuffled, order="trial")
    (own,), ((phase,),) = recording.rows.values(), recording.design.groups.values()
    assert recording.values[own, 0].tolist() == rows["signal"].tolist()
    assert phase.sequence.tolist() == [0, 1] * 3


def test_a_code_for_a_missing_value_is_no_measurement():
    with pytest.raises(cd.InputError, match=r"row 2, column 'signal': '-999' lies far"):
        cd.read_signal(ROWS.assign(signal=[1, 2, -999, 4]))
    with pytest.raises(cd.InputError, match=r"row 1, column 'df2': '9999' lies far"):
        cd.read_signal(ROWS.assign(df1=[1, 2, 3, 4], df2=[0, 9999, 1, 2]), signal="df", rate=1)
    assert cd.read_signal(ROWS.assign(signal=[10, 99, 70, 40])).values.max() == 99
    choices = pd.DataFrame({"choice": list("LRLR"), "reward": [0, 1, 1, 0], "DA": [0.1, -999, 0.8, 0.3]})
    with pytest.raises(cd.InputError, match=r"row 1, column 'DA': .* lies far"):
        cd.fit("delta", cd.read_trials(choices), signals={"DA": "prediction_error"})


def test_the_signal_is_not_its_own_nuisance():
    with pytest.raises(cd.InputError, match="cannot be a nuisance column too"):
        cd.read_signal(ROWS, nuisance="Signal")


def test_onsets_in_milliseconds_give_gaps_in_seconds():
    """The subject b has trials at 1 s and 21 s."""
    recording = cd.read_signal(ROWS.assign(onset_ms=[1000, 2000, 21_000, 9000]), onset="onset_ms")
    assert recording.design.groups["b"][-1].gaps[1] == 20
