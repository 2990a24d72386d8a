"""The units that columns of times name."""

import pytest

from caudate.tables.times import name_and_unit


@pytest.mark.parametrize(
    ("column", "name", "unit"),
    [
        ("onset_ms", "onset", "ms"),
        ("Onset (ms)", "Onset", "ms"),
        ("feedbackOnsetMs", "feedbackOnset", "ms"),
        ("RTmsec", "RT", "ms"),
        ("tone_time [s]", "tone_time", "s"),
        ("timeSec", "time", "s"),
        *((plain, plain, None) for plain in ("times", "onsets", "items", "seconds", "tone_time")),
    ],
)
def test_a_name_is_parted_from_its_unit(column, name, unit):
    assert name_and_unit(column) == (name, unit)
