"""Reading, checking, correcting and cutting continuous traces."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import caudate as cd

RATE, TONES = 50, np.arange(10.0, 190, 12)
TIMES = np.arange(200 * RATE) / RATE


@pytest.fixture(scope="module")
def light():
    """2% ΔF/F at each tone, on channels that bleach at their own rates and share their movement."""
    rng = np.random.default_rng(0)
    truth = 2 * np.exp(-(((TIMES[:, None] - TONES - 0.5) / 0.2) ** 2)).sum(axis=1)
    movement, noise = 0.03 * np.sin(4 * TIMES), rng.normal(0, 1e-4, (2, len(TIMES)))
    green = (2 + np.exp(-TIMES / 80)) * (1 + truth / 100) + movement + noise[0]
    red = 1 + 0.3 * np.exp(-TIMES / 300) + 0.5 * movement + noise[1]
    return pd.DataFrame({"time": TIMES, "signal": green, "red": red, "truth": truth})


def test_bleaching_and_movement_are_removed(light):
    trace = cd.read_trace(light, {"tone": TONES}, control="RED")
    assert trace.rate == pytest.approx(RATE)
    assert np.std(trace.values - light["truth"]) < 0.03
    assert np.std(cd.read_trace(light).values - light["truth"]) > 0.5


def test_events_may_be_listed_or_have_a_column_each(light, tmp_path):
    (tmp_path / "long.csv").write_text("Event;Time (ms);size\nwater;12500;2\ntone;10000;2\ntone;30000;0\n")
    (tmp_path / "wide.csv").write_text("tone_time,water_time,size\n10,12.5,2\n30,,0\n")
    (tmp_path / "units.csv").write_text("tone_time (s),water_time_ms,size\n10,12500,2\n30,,0\n")
    for name in ("long.csv", "wide.csv", "units.csv"):
        events = cd.read_trace(light, tmp_path / name, correct=False).events
        assert events.to_numpy().tolist() == [[10, "tone", 2], [12.5, "water", 2], [30, "tone", 0]]


def test_events_on_another_clock_are_aligned_by_shared_pulses(light):
    pulses = np.array([5, 31, 44, 90, 131, 180.0])
    table = light.assign(ttl=5.0 * np.isin(TIMES, pulses))
    logged = {"tone": 700 + 1.002 * TONES, "sync": 700 + 1.002 * pulses}
    events = cd.read_trace(table, logged, sync={"ttl": "sync"}, correct=False).events
    assert events["time"].to_numpy() == pytest.approx(TONES)
    with pytest.raises(cd.InputError, match=r"number 3: the clocks disagree: .* pulse at 44 s comes after 13 s"):
        cd.read_trace(table, logged | {"sync": np.delete(logged["sync"], 2)}, sync={"ttl": "sync"})
    with pytest.raises(cd.InputError, match=r"there are 5 of 'sync', and the trace has 6 pulses"):
        cd.read_trace(table, logged | {"sync": logged["sync"][:-1]}, sync={"ttl": "sync"})


WIDE = pd.DataFrame({"tone_time": [10, 22, 34]})


def unlit(table, first=500):
    return table.assign(signal=table["signal"].mask((table.index >= first) & (table.index < first + 20), 0.01))


def stuck(table):
    return table.assign(red=table["red"].mask(table["time"].between(60, 63), 3.3))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.drop(range(500, 600)), {}, "row 499: 'signal' has a gap of 2 s at 10 s"),
        (lambda rows: rows.assign(signal=rows["signal"].mask(rows.index == 70)), {}, "row 69: .* gap of 0.02 s"),
        (lambda rows: rows.assign(time=rows["time"] % 150), {}, "row 7500: the clock goes from 149.98 s to 0 s"),
        (lambda rows: rows, {"rate": 60}, "the clocks disagree: 'time' gives 50 Hz, and rate=60"),
        (lambda rows: rows.drop(columns="time"), {}, "no column of times"),
        (lambda rows: rows.assign(red=0), {"control": "red"}, "'red' is flat or missing throughout"),
        (stuck, {"control": "red"}, "row 3000: 'red' is flat at 3.3 for 3.02 s from 60 s"),
        (stuck, {"signal": "red", "correct": False}, "row 3000: 'red' is flat at 3.3"),
        (lambda rows: rows, {"events": {"tone": [10, 230]}}, r"number 2: 'tone' at 230 s is outside .* \(1 of 2"),
        (lambda rows: rows, {"events": {"tone": 1000 * TONES}}, "if these are milliseconds"),
        (lambda rows: rows.assign(signal=rows["red"] - 1.2), {}, "not raw light; give correct=False"),
        (lambda rows: rows, {"control": "signal"}, "cannot also be the control"),
        (lambda rows: rows, {"events": pd.DataFrame({"time": [1, 2], "what": ["a", "b"]})}, "no column 'event'"),
        (lambda rows: rows[:1], {}, "too few for a trace"),
        (unlit, {}, "row 500: 'signal' falls to under half of its level for 0.4 s at 10 s"),
        (lambda rows: rows.assign(signal=rows["signal"].mask(rows.index == 70, -999)), {"correct": False}, "row 70: "),
        (
            lambda rows: rows.assign(signal=rows["signal"].mask(rows.index % 2 == 1, rows["red"])),
            {},
            "2 levels in turn",
        ),
        (lambda rows: rows.assign(time=1000 * TIMES), {}, "a sample every 20 s; if it is in milliseconds"),
        (lambda rows: rows, {"events": {"tone": TONES / 60}}, "the clocks disagree: all 15 events are from 0.16"),
        (lambda rows: rows, {"events": {"tone": [10, 22, 22]}}, "number 3: 'tone' is listed twice at 22 s"),
        (lambda rows: rows, {"events": WIDE.assign(water_time=[12, 0, 36])}, "row 1, column 'water_time'.* is before"),
        (lambda rows: rows, {"events": WIDE.assign(water_time=[2.1, 2, 2.2])}, "row 1, column 'water_time'"),
        (lambda rows: rows, {"events": WIDE.assign(mouse=list("aab"))}, "row 2, column 'mouse': 'b' is a second"),
    ],
)
def test_refusals_name_the_place(light, change, options, message):
    with pytest.raises(cd.InputError, match=message):
        cd.read_trace(change(light), **options)


def test_a_gap_is_bridged_and_a_flat_part_left_out_on_request(light):
    trace = cd.read_trace(light.drop(range(500, 600)), max_gap=2, correct=False)
    assert trace.values[600:] == pytest.approx(light["signal"][600:].to_numpy())
    assert trace.values[499:601] == pytest.approx(np.linspace(*light["signal"][[499, 600]], 102))
    late = cd.read_trace(stuck(light), {"tone": TONES}, control="red", start=65)
    assert (late.start, late.events["time"].min()) == (65, 70)


def test_unlit_samples_are_bridged_like_missing_ones(light):
    missing = light.assign(signal=light["signal"].mask(unlit(light)["signal"] < 1))
    assert cd.read_trace(unlit(light), max_gap=0.4).values == pytest.approx(cd.read_trace(missing, max_gap=0.4).values)
    assert cd.read_trace(unlit(light, 0)).raw["signal"][:20] == pytest.approx(light["signal"][20])


@pytest.mark.parametrize(
    ("name", "unit"), [("Time(s)", 1), ("time [sec]", 1), ("Time [ms]", 1000), ("TimeMs", 1000), ("Time (msec)", 1000)]
)
def test_a_column_of_times_names_its_unit(light, name, unit):
    table = pd.DataFrame({name: unit * TIMES, "signal": light["signal"]})
    assert cd.read_trace(table, correct=False).rate == pytest.approx(RATE)


def test_a_reaction_time_is_no_event(light):
    for rows in ([0, 1, 2], [1, 2, 0]):
        events = cd.read_trace(light, WIDE.assign(reaction_time=[0.4, 0.3, 0.5]).iloc[rows], correct=False).events
        assert events.to_numpy().tolist() == [[10, "tone", 0.4], [22, "tone", 0.3], [34, "tone", 0.5]]


def test_a_long_delay_is_not_taken_for_an_omission_and_a_free_reward(light):
    tones = np.arange(5.0, 190, 25)
    trace = cd.read_trace(light, {"tone": tones, "water": tones + 10.02}, correct=False)
    with pytest.raises(cd.InputError, match="8 rewards come about 10 s after 'tone'; give max_delay=11"):
        cd.cut_trials(trace, "tone", "water")
    assert cd.cut_trials(trace, "tone", "water", max_delay=11)["reward"].tolist() == [1] * 8
    assert cd.cut_trials(trace, "tone", "water", max_delay=10)["reward"].tolist() == [0, 1] * 8


def test_spikes_may_fall_silent():
    counts = np.random.default_rng(0).poisson(np.where((TIMES > 60) & (TIMES < 70), 0, 2))
    assert cd.read_trace(pd.DataFrame({"signal": counts}), rate=RATE, correct=False).values.tolist() == counts.tolist()


def test_a_fast_trace_is_averaged_down_and_keeps_its_clock():
    trace = cd.read_trace(pd.DataFrame({"signal": np.arange(5000) / 1000}), rate=1000, correct=False)
    assert trace.rate == pytest.approx(200)
    assert trace.values == pytest.approx(trace.times)


@pytest.mark.parametrize(
    "header", [{"version": 0.2, "mode": "time div."}, {"version": "1.1", "mode": "2EX_2EM_pulsed"}]
)
def test_pyphotometry_files(light, tmp_path, header):
    levels = np.rint(light[["signal", "red"]].to_numpy() / 2e-4).astype("<u2")
    words = 2 * levels + np.column_stack([np.isin(TIMES, TONES), np.zeros(len(TIMES))]).astype("<u2")
    if "pulsed" in header["mode"]:  # With the light on and then off, in a room that adds 7.
        words = np.stack([words + 14, np.full_like(words, 14)], axis=2)
    text = json.dumps(header | {"sampling_rate": RATE, "volts_per_division": [2e-4, 2e-4]}).encode()
    (file := tmp_path / "mouse.PPD").write_bytes(len(text).to_bytes(2, "little") + text + words.tobytes() + b"\0")
    trace = cd.read_trace(file, control="analog_2")
    assert np.column_stack(list(trace.raw.values())) == pytest.approx(2e-4 * levels)
    assert trace.events.to_numpy().tolist() == [[time, "digital_1"] for time in TONES]
    file.write_bytes(words.tobytes())
    with pytest.raises(cd.InputError, match="not a pyPhotometry file"):
        cd.read_trace(file)


@pytest.mark.slow
def test_nwb_files(light, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("A test", "1", datetime(2020, 1, 1, tzinfo=UTC))
    both = 1000 * light[["red", "signal"]].to_numpy()
    file.add_acquisition(pynwb.TimeSeries(name="fibre", data=both, unit="V", conversion=1e-3, rate=float(RATE)))
    file.add_acquisition(pynwb.TimeSeries(name="late", data=both[:, 0], unit="V", timestamps=TIMES + 9))
    licks = file.create_events_table(name="lick", description="")
    for time in (3.0, 4.0):
        licks.add_row(timestamp=time)
    for name in ("tone_time", "size"):
        file.add_trial_column(name, "")
    for time in TONES:
        file.add_trial(start_time=time - 1, stop_time=time + 5, tone_time=time, size=2.0)
    with pynwb.NWBHDF5IO(path := tmp_path / "mouse.nwb", "w") as writer:
        writer.write(file)
    trace = cd.read_trace(path, signal="fibre[1]", control="fibre[0]")
    assert trace.values == pytest.approx(cd.read_trace(light, control="red").values, abs=1e-6)
    assert trace.events["event"].value_counts().to_dict() == {"tone": 15, "lick": 2}
    for options, message in [
        ({}, "has 2 time series; give signal="),
        ({"signal": "fibre"}, "a channel is one column"),
        ({"signal": "fibre[1]", "control": "late"}, "late: the clocks disagree"),
    ]:
        with pytest.raises(cd.InputError, match=message):
            cd.read_trace(path, **options)
    Path(path).write_text("not HDF5")
    with pytest.raises(cd.InputError, match="cannot be read as NWB"):
        cd.read_trace(path)


def test_trials_are_cut_for_read_signal():
    events = pd.DataFrame({"time": [0.5, 2.52, 30, 50], "event": ["tone", "water", "tone", "water"], "size": 3})
    trace = cd.read_trace(pd.DataFrame({"signal": TIMES}), events, rate=RATE, correct=False)
    trials = cd.cut_trials(trace, "tone", "water", before=1, after=2, rate=10)
    assert trials["trial_type"].tolist() == ["(tone)+[size=3,delay=2]", "(tone)-[delay=2]", "+[size=3,at=0]"]
    recording = cd.read_signal(trials, rate=10, start=-1, onset="onset")
    expected = trials["onset"].to_numpy()[:, None] + recording.times  # The signal is the time itself.
    assert recording.values == pytest.approx(np.where(expected > 0.01, expected, np.nan), nan_ok=True)
