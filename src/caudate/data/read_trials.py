"""`read_trials`: turning a lab's files, or a simulation's steps, into `Trials`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from caudate.core.errors import InputError
from caudate.core.fields import Column, ObservedColumn, declarations
from caudate.data import codes, rewards, summary
from caudate.data.columns import (
    ReadOptions,
    check_inferred_columns,
    check_no_errors,
    check_no_summary_rows,
    find_column,
    find_columns,
)
from caudate.data.filters import check_no_rows_to_leave_out
from caudate.data.forced import forced_rows, without_alternatives
from caudate.data.go_option import no_go_first
from caudate.data.hbayesdm import with_hbayesdm_layout
from caudate.data.offers import Offers, per_option_rewards, read_offers
from caudate.data.order import learning_order
from caudate.data.screens import is_jspsych, trial_rows
from caudate.data.sources import gather, subject_of, with_participants
from caudate.data.subjects import subject_codes, with_joined_labels
from caudate.data.transitions import StepTable, TransitionArrays, blank_rows
from caudate.data.trial_columns import RT, check_named_columns
from caudate.data.trials import Trials
from caudate.data.two_step import stages_joined, two_step_rows
from caudate.tables.cells import MISSING
from caudate.tables.table import Table, read_table

ColumnName = str | int | None
Values = str | float | Sequence[str | float] | None
_FOR_STEPS = ("subject", "participants", "where", "sheet", "file_pattern", "rt", "rt_unit", "columns")


def read_trials(
    source: Any,
    *,
    subject: ColumnName = None,
    choice: ColumnName = None,
    reward: ColumnName = None,
    loss: ColumnName = None,
    state: ColumnName = None,
    block: Values = None,
    offered: Values = None,
    forgone: Values = None,
    payoffs: Values = None,
    state2: ColumnName = None,
    choice2: ColumnName = None,
    stage: ColumnName = None,
    elapsed: ColumnName = None,
    rt: Values = None,
    rt_unit: str | None = None,
    columns: Mapping[str, Values] | None = None,
    forced: str | None = None,
    options: Values = None,
    positions: Values = None,
    missed: Values = None,
    where: str | Sequence[str] | None = None,
    order: str | Sequence[str] | None = None,
    file_pattern: str | None = None,
    participants: Any = None,
    sheet: str | None = None,
) -> Trials:
    """Read choices and their rewards.

    A column is given by its name or its number from 1. Columns with usual names are found without an option, and
    "none" turns that off. Several values are given as a list, or as text with commas.

    Args:
        source: A file (delimited text, a workbook, Parquet, JSON or MATLAB), a folder, a pattern, a DataFrame, a
            list of these, or a recorded `Simulation`.
        subject: The column that names the subjects, or several, as "site,id". Without one, each file is a subject.
        choice: The column of options chosen.
        reward: The column of rewards. A choice with no reward counts in the likelihood, and teaches nothing.
        loss: A column whose size is taken off the reward.
        state: The stimulus or context, for each of which the options have values of their own.
        block: Columns whose every change resets the learner.
        offered: Columns that name the options on offer in each trial, or one that lists them, as "A,B" or "AB".
        forgone: The feedback shown for options not chosen: a column for each option or position, or one for the other
            of two.
        payoffs: For each option, a column of what it would have paid unseen. Only simulations use them.
        state2: In the two-step task, the column of second-stage states.
        choice2: In the two-step task, the column of second-stage choices.
        stage: In the two-step task saved with a row for each stage, the column that says which.
        elapsed: The column of times that a learner sees as `t.elapsed`.
        rt: The column of reaction times, or one for each of two stages. Only a model of times reads them.
        rt_unit: "s" or "ms". Times that look like milliseconds are refused without it.
        columns: For a `Column` that a learner declares, the file's name for it, if that differs. One with a number
            for each action takes a list, of a column for each option or position.
        forced: The trials on which only one option could be taken: a column of flags, or a condition as in `where`.
        options: Every option, in order; by default, all that anybody chose.
        positions: Where a choice is a position, its code for each column of `offered`, such as "f,j".
        missed: Codes for a missed trial, besides an empty cell, NA and NaN.
        where: Conditions on the rows to keep, such as "phase=test", "block!=0,9" or "trial>10".
        order: Columns to sort each subject's trials by, such as "day,trial" or "visit=pre,post"; or "none".
        file_pattern: The form of the files' names, such as "{subject}_{date}". Each field becomes a column.
        participants: A table with a row for each subject, whose columns are added to theirs.
        sheet: The sheets of a workbook, as "data" or "rat*", or the matrix or structs in a MATLAB file.

    Returns:
        The trials. Print them to see how the data were understood.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"subject": ["a", "a", "b"], "key": ["left", "x", "right"], "reward": [1, 0, 0]})
        >>> trials = cd.read_trials(rows, choice="key", missed="x")
        >>> trials.subjects, trials.action_names
        (['a', 'b'], ['left', 'right'])
    """
    reading = ReadOptions.of(
        subject=subject, choice=choice, reward=reward, loss=loss, state=state, block=block, offered=offered,
        forgone=forgone, payoffs=payoffs, state2=state2, choice2=choice2, options=options, missed=missed, where=where,
        participants=participants, sheet=sheet, stage=stage, elapsed=elapsed, positions=positions, order=order,
        file_pattern=file_pattern, forced=forced, rt=rt, rt_unit=rt_unit, columns=columns,
    )  # fmt: skip
    if isinstance(source, Trials):
        if reading.given:
            raise InputError("these trials are already read; give the options to read_trials with the files")
        return source
    if getattr(type(source), "kind", None) == "simulation":
        if not reading.given:
            return _from_simulation(source)
        source = source.steps
    settings = {name: value if isinstance(value, tuple | dict) else str(value) for name, value in reading.given.items()}
    whole, files, reading = gather(source, reading)
    whole, reading = with_hbayesdm_layout(whole, reading)
    settings |= {"columns": reading.columns} if reading.columns else {}
    table = trial_rows(whole, reading)
    if "," in (reading.subject or "") and not table.find(str(reading.subject)):
        table = with_joined_labels(table, str(reading.subject))
    is_steps = table.find("next_state") and table.find("ended")
    trials = _from_steps(table, reading) if is_steps else _from_trials(table, reading)
    remarks = [*trials.remarks, *trials.table.notes]
    if len(table) < len(whole):
        remarks += summary.subjects_left_out(whole, find_column(table, reading, "subject"), trials.subjects)
    pa.default_memory_pool().release_unused()  # Arrow would keep several times the file's size through a fit.
    trials = replace(trials, settings={"files": files} | settings | dict(trials.settings), remarks=remarks)
    check_named_columns(trials)
    return trials


def _from_trials(table: Table, reading: ReadOptions) -> Trials:
    """From a table with a row for each trial, of one stage or two."""
    subject, subjects = _subjects(table, find_column(table, reading, "subject"))
    if joined := stages_joined(table, reading, subject):
        table, reading = joined
        subject, subjects = _subjects(table, find_column(table, reading, "subject"))
    columns = find_columns(table, reading)
    check_no_errors(table, columns)
    check_inferred_columns(table, columns, reading, subject)
    if reading.positions and "offered" not in columns:
        raise InputError("positions= needs the columns of the options in those positions; give them with offered=")
    if reading.participants is not None:
        table = with_participants(table, columns.get("subject"), reading.participants)
    reward = rewards.read_rewards(table, columns, reading) if "reward" in columns else np.full(len(table), np.nan)
    offers, go_is_second = None, True
    if "choice2" in columns:
        rows, states, options, remark = two_step_rows(table, columns, reading, reward, subject)
        remarks = [remark]
    else:
        action, options, offers, remarks = _actions(table, columns, reading, reward, subject)
        if len(options) == 2 and not reading.options and offers is None:
            action, options, go_is_second, remarks = no_go_first(table, action, options, columns, reading)
        rows, states = _one_step_rows(table, columns, reading, action, reward)
    action = rows["action"][:, 0]
    check_no_rows_to_leave_out(table, action >= 0, [*reading.where, *reading.block, *columns.get("block", ())])
    rewards.check_rewards(table, columns, reading, reward, action >= 0, subject)

    def per_option(role: str) -> np.ndarray | None:
        if role not in columns:
            return None
        amounts = np.column_stack([rewards.amounts(table, name, reading.missed) for name in columns[role]])
        return per_option_rewards(amounts, columns[role], role, action, reward, options, offers)

    forgone, payoffs = per_option("forgone"), per_option("payoffs")
    payoffs = forgone if payoffs is None else payoffs
    if "reward" not in columns and payoffs is not None:
        rows["reward"][:, 0] = np.where(action >= 0, payoffs[np.arange(len(table)), action], 0.0)
    if "elapsed" in columns:
        rows["elapsed"][:, -1] = times = _elapsed(table, columns["elapsed"], reading, action >= 0)
        if np.isnan(times).any():
            remarks.append(f"Not every row has a number in {columns['elapsed']!r}, so no learner can use t.elapsed")

    order, n_stages = learning_order(table, subject, reading.order), rows.shape[1]
    rows["new_block"][order, 0] = _block_starts(table, columns.get("block", ()), order, subject)
    shown = None if offers is None else offers.mask(len(options))
    open_choice = (action >= 0) & (True if shown is None else shown[:, 0].sum(axis=1) > 1)
    forced, forced_column, forced_remarks = forced_rows(table, reading, open_choice)
    shown, forgone, payoffs = (each if each is None else each[order] for each in (shown, forgone, payoffs))
    rows = rows if (np.diff(order) > 0).all() else rows.take(order, axis=0)
    if forced.any():
        shown = without_alternatives(shown, forced[order], rows, len(options))
    bounds = np.append(0, np.cumsum(np.bincount(subject)))
    transitions = TransitionArrays(rows.ravel(), n_stages * bounds, shown, forgone)
    remarks += summary.column_remarks(table, columns | forced_column, reading) + forced_remarks
    remarks += summary.learning_remarks(table, columns, transitions, subject, subjects)
    row_of = np.repeat(order, n_stages)
    return Trials(
        table, subjects, transitions, row_of, states, options, columns, payoffs, remarks, go_is_second, offers
    )


def _actions(
    table: Table, columns: dict[str, Any], reading: ReadOptions, reward: np.ndarray, subject: np.ndarray
) -> tuple[np.ndarray, list[str], Offers | None, list[str]]:
    """Returns each row's action, the options' names, the offers, and remarks."""
    offers, remarks = None, list[str]()
    if "offered" in columns:
        action, options, offers, remarks = read_offers(table, columns, reading)
    else:
        action, options = codes.choices(table, columns["choice"], reward, reading.options, reading.missed)
        if not reading.options:
            codes.check_one_coding(table, columns["choice"], action, options, subject)
    if not (action >= 0).any():
        raise InputError(f"{table.name}: the column {columns['choice']!r} holds no choice")
    if len(options) < 2:
        raise InputError(
            f"{table.name}: {options[0]!r} is the only choice in the column {columns['choice']!r}; list every option, "
            f"as in options={'none,' + options[0]!r} if an empty cell means that the response was withheld"
        )
    return action, options, offers, remarks


def _one_step_rows(
    table: Table, columns: dict[str, Any], reading: ReadOptions, action: np.ndarray, reward: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Returns the transitions (trials, 1), and the names of the states."""
    rows, states = blank_rows(len(table), 1), ["0"]
    if "state" in columns:
        unknown = MISSING | {code for code in reading.missed if re.fullmatch("-?99+", code)}
        state, states = codes.ordered_labels(table, columns["state"], unknown)
        if reading.state is None and is_jspsych(table) and columns["state"] == "stimulus" and len(states) > 1:
            raise InputError(
                f"{table.name}: jsPsych saves each screen's content as 'stimulus'; give state='stimulus' if each has "
                "values of its own to learn, and otherwise another column or state='none'"
            )
        if reading.state is None and is_jspsych(table) and not states:
            state, states = np.zeros(len(table), int), ["0"]
        table.refuse((state < 0) & (action >= 0), columns["state"], "names no state; for no states, give state='none'")
        rows["state"][:, 0] = state.clip(0)
    rows["action"][:, 0], rows["reward"][:, 0] = action, np.where(action >= 0, reward, 0.0)
    return rows, states


def _elapsed(table: Table, column: str, reading: ReadOptions, answered: np.ndarray) -> np.ndarray:
    """A column that was not asked for may have gaps. They are NaN, which stops only a learner that reads them."""
    times = table.numbers_or_none(column, missing=codes.miss_codes(reading.missed))
    if times is None and reading.elapsed:
        raise InputError(f"{table.name}: the column {column!r} must hold numbers; to ignore it, give elapsed='none'")
    times = np.full(len(table), np.nan) if times is None else times
    wrong = ~(times >= 0) if reading.elapsed else times < 0
    table.refuse(wrong & answered, column, "is no time; to ignore the column, give elapsed='none'")
    return np.where(answered | (times >= 0), times, 1.0)


def _from_steps(table: Table, reading: ReadOptions) -> Trials:
    """From a table with a row for each transition, in which episodes may have any length."""
    implied = {"choice": "action", "reward": "reward", "state": "state"}
    for name, value in reading.given.items():
        if name not in _FOR_STEPS and value != implied.get(name):
            raise InputError(
                f"{table.name} has next_state and ended, so it is a table of steps, which takes no {name}="
            )
    column = find_column(table, reading, "subject") or table.find("run")
    if reading.participants is not None:
        table = with_participants(table, column, reading.participants)
    subject, subjects = _subjects(table, column)
    return steps_as_trials(StepTable(table, runs=subject), subjects)


def steps_as_trials(steps: StepTable, subjects: list[str] | None = None) -> Trials:
    """Each run is a subject, named by default by its number."""
    table, subjects = steps.table, subjects or [str(run) for run in range(len(steps.bounds) - 1)]
    states, actions = ([str(number) for number in range(size)] for size in (steps.n_states, steps.n_actions))
    transitions, columns = steps.transitions(), {"choice": "action", "reward": "reward"}
    return Trials(table, subjects, transitions, steps.order, states, actions, columns, payoffs=transitions.forgone)


def _from_simulation(simulation: Any) -> Trials:
    """Each run is a subject. A trial of the two-step task becomes one row, as in a lab's files."""
    steps, task = simulation.steps, simulation.task
    if getattr(task, "n_stages", 1) == 2:
        second = steps[steps["ended"]]
        first = steps.loc[second.index - 1]
        columns = {"subject": first["run"], "trial": first["episode"]}
        columns |= {name: first[name] for name in simulation.swept}
        columns |= {"choice1": first["action"] + 1, "state2": second["state"], "choice2": second["action"] + 1}
        columns["reward"] = second["reward"]
        for name, column in declarations(type(task), Column).items():
            names = {f"{name}_{action + 1}": f"{name}_{action}" for action in (0, 1)} if column.axes else {name: name}
            columns |= {new: first[logged] for new, logged in names.items()}
        for name in declarations(simulation.learner.cls, ObservedColumn):
            columns |= {"rt1": first[name], "rt2": second[name]} if name == RT else {name: second[name]}
        trials = read_trials(pd.DataFrame({name: each.to_numpy() for name, each in columns.items()}), options=(1, 2))
    else:
        steps = steps.drop(columns=["prediction_error", *simulation.learner.signals])
        trials = steps_as_trials(StepTable(read_table(steps), runs=steps["run"].to_numpy()))
        trials = replace(trials, state_names=task.state_names, action_names=task.action_names)
    return replace(trials, settings={**trials.settings, "simulated": simulation.settings})


def _subjects(table: Table, column: str | None) -> tuple[np.ndarray, list[str]]:
    file = Path(table.name)
    default = subject_of(file.name) if file.suffix else "1"
    subject, subjects = subject_codes(table, column, default, "; where= leaves out rows that are not trials")
    check_no_summary_rows(table, column)
    return subject, subjects


def _block_starts(table: Table, columns: list[str], order: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Whether each row, taken in `order`, starts a block. A row that names no block continues the one before."""
    starts = np.diff(subject[order], prepend=-1) != 0
    first = starts.copy()
    for column in columns:
        block = table.labels(column)[0][order]
        named = np.maximum.accumulate(np.where((block >= 0) | first, np.arange(len(block)), 0))
        starts[1:] |= np.diff(block[named]) != 0
    return starts
