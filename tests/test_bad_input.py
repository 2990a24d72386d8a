"""Mistakes that can be made at many ways in, and that each must meet alike."""

import pandas as pd
import pytest

import caudate as cd

ROWS = pd.DataFrame({"subject": [1, 1, 2, 2], "choice": [1, 2, 2, 1], "reward": [0, 1, 1, 0]})


@pytest.mark.parametrize("read", ["read_trials", "read_signal", "load_task", "load_design", "load_agent"])
def test_a_missing_file_whose_name_begins_with_a_tilde_is_named(read):
    with pytest.raises(cd.InputError, match=r"no file ~\$data.xlsx"):
        getattr(cd, read)("~$data.xlsx")


def test_a_tilde_is_the_home_folder_or_else_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    ROWS.to_csv(tmp_path / "~old.csv", index=False)
    assert len(cd.read_trials("./~old.csv")) == len(cd.read_trials("~/~old.csv")) == 4


def test_a_pattern_passes_over_the_mark_that_excel_leaves_beside_an_open_file(tmp_path):
    ROWS.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "~$data.csv").write_bytes(b"\x03Ann\0\0")
    assert len(cd.read_trials(tmp_path / "*.csv")) == 4


def test_what_is_not_a_path_is_refused():
    with pytest.raises(cd.InputError, match="given by its name"):
        cd.load_agent(None)
