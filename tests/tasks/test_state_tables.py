import numpy as np
import pytest

from caudate import InputError, load_task
from caudate.tasks.state_tables import read_features


@pytest.fixture
def read(tmp_path):
    def read(text, task="t-maze"):
        (tmp_path / "features.csv").write_text(text)
        return read_features(tmp_path / "features.csv", load_task(task))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n0,0\n1,0\n0.5,0.5\n0,1\n0,0\n",
        "0,0\n1,0\n0.5,0.5\n0,1\n0,0\n",
        "My features\n\na;State;b\n0;3;1\n\n0,5;2;0,5\n1;1;0\n",
        ",a,b\n0,0,0\n1,1,0\n2,0.5,0.5\n3,0,1\n4,0,0\n",
        '"","a","b"\n"1",0,0\n"2",1,0\n"3",0.5,0.5\n"4",0,1\n"5",0,0\n',
    ],
    ids=["in order", "no header", "named, from a spreadsheet", "from pandas", "from R"],
)
def test_the_ways_to_write_one_matrix(read, text):
    np.testing.assert_array_equal(read(text), [[0, 0], [1, 0], [0.5, 0.5], [0, 1], [0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n1\n2\n", "has 2 rows and t-maze has 5 states"),
        ("state,a\n1,1\n2,1\n9,1\n", "line 4, column 'state': '9' is not a state"),
        ("state,a\n1,1\n2,1\n1,1\n", "line 4, column 'state': '1' already has a row"),
        ("state,a\n1,1\n3,1\n", "no row for the state '2'"),
        ("state,a\n1,1\n2,\n3,1\n", "line 3, column 'a': an empty cell"),
        ("state\n1\n2\n3\n", "no column of features"),
    ],
)
def test_a_faulty_table_is_refused_at_its_place(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
