import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.describe.tables import match_frames, read_labels, write_table
from ism_perception.errors import InputError


def labels_in(folder, text):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(folder / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        "frame,label\na,up\nb,down",
        "\ufeffframe;label\r\na;up\r\n;\r\n\r\nb;down\r\n",
        "sep=;\nFrame ; Label\na ; up\nb ; down\n",
        'My poses, May\n\n"label"\t"note"\t"frame"\n"up"\t"so, so"\t"a"\ndown\t\tb\n',
        "frame,label,\ra,up,\rc,,\rd\rb,down,\rframe,label,\ra,UP.,\r",
    ],
)
def test_files_as_users_save_them(tmp_path, text):
    assert labels_in(tmp_path, text) == {"a": "up", "b": "down"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,up\nb,down\n", "header line 'frame,label', got 'a,up'"),
        ("", "header"),
        ("frame,label\na,up\na,down\n", "line 3: a is both"),
        ("frame,label\na,up, left\n", "line 2.*quotes"),
        ('frame,label\na,"up\nb,down\n', "line 3"),
        ("frame,label\n,up\n", "line 2"),
        ("frame,label\na,up\nb;down\n", "line 3"),
        ("frame,label\na,up\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv.*{message}"):
        labels_in(tmp_path, text)


def test_formulas_stay_text_and_numbers_stay_numbers():
    file = io.StringIO()
    write_table(file, "abcdef", [("=1+1", " @x", "a;=2", -1.23456, float("nan"), None)])
    assert file.getvalue().splitlines()[1] == "'=1+1,' @x,a;'=2,-1.235,,"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text('=+-@#a1é,;"', min_size=1, max_size=5), min_size=2, max_size=2))
def test_what_is_written_is_read_back(tmp_path_factory, row):
    file = io.StringIO()
    write_table(file, ("frame", "label"), [row])
    assert not any(cell[0] in "=+-@" for cell in list(csv.reader(io.StringIO(file.getvalue())))[1])
    assert labels_in(tmp_path_factory.getbasetemp(), file.getvalue()) == {row[0]: row[1]}


def test_frames_may_be_typed_loosely():
    frames = ["000012", "Horse.1", "a", "A"]
    typed = {"12": "000012", r"C:\photos\horse.1.JPG": "Horse.1", "Horse.1": "Horse.1", "images/A.png": "A"}
    assert match_frames(typed, frames) == typed
    for name, among in (("13", frames), ("12", ["012", "0012"])):
        with pytest.raises(InputError, match=name):
            match_frames([name], among)
