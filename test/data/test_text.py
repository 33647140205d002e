import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ism_perception.data.text import read_names, read_yaml, write_names
from ism_perception.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "background\nbody\nrear light",
        "\ufeffbackground\r\nbody \r\n\r\nrear light\r\n\r\n",
        "# parts\nbackground;\nbody;\n;\nrear light;\n",
        "background; body; rear light\n",
        '"background"\n"body"\n"rear light"\n',
        "0 background\n2 rear light\n1 body\n",
        "id;name\n0;background\n1;body\n2;rear light\n",
    ],
)
def test_class_lists_as_people_type_them(tmp_path, text):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    assert read_names(tmp_path / "classes.txt") == ["background", "body", "rear light"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "1 to 255 names"),
        (b"1 body\n2 wheel\n", "each number from 0"),
        (b"background\nbody;plate\n", r"join possibilities with \|"),
        ("background\nTür\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_an_unclear_list_is_refused(tmp_path, content, cause):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_names(tmp_path / "classes.txt")


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text('ab1 ,;"#:é', min_size=1).map(lambda name: " ".join(name.split())).filter(bool), max_size=4))
def test_any_names_that_we_write_come_back(tmp_path, names):
    write_names(tmp_path / "classes.txt", ["background", *names])
    assert read_names(tmp_path / "classes.txt") == ["background", *names]


def test_a_yaml_key_that_occurs_twice_is_refused(tmp_path):
    (tmp_path / "data.yaml").write_text("names:\n  0: cat\n  0: dog\n")
    with pytest.raises(InputError, match="line 3: expected YAML, but: the key '0' occurs twice"):
        read_yaml(tmp_path / "data.yaml")
