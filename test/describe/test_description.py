import pytest
from creatures import blank_description, outline, ring

from ism_perception.describe.description import Description
from ism_perception.errors import InputError
from ism_perception.model import model_file

NAMED = blank_description(12, 8).with_names({"nose": "2, 1:7", "left ear": 10})


def test_names_and_classes_survive_a_file_and_reach_the_landmarks(tmp_path):
    tall, wide = outline(ring(12, (1, 2))), outline(ring(12, (2, 1)))
    model_file.write(tmp_path / "own.ism", NAMED.with_classifier([tall, wide], ["tall", "wide"]))
    description = model_file.read(tmp_path / "own.ism", Description)
    landmarks, label = description.apply(wide)
    assert (landmarks.names[2], landmarks.names[10], label) == ("nose", "left ear", "wide")
    landmarks, label = description.apply(outline(ring(8), view=1))
    assert (landmarks.names[7], label) == ("nose", None)


def test_a_name_can_move_and_go():
    assert NAMED.with_names({"nose": 3}).find("nose") == {0: 3}
    assert NAMED.with_names({"nose": "", "snout": 2}).names[0][2] == "snout"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"tail": 12}, "0 to 11"),
        ({"tail": "2:0"}, "1:0 to 7"),
        ({"tail": "3,4"}, "one landmark a view"),
        ({"tail": 2}, "already has the name 'nose'"),
        ({"7": 3}, "starts with a letter"),
        ({"=cmd()": 3}, "starts with a letter"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        NAMED.with_names(names)


def test_a_part_is_ranges_that_may_wrap_around():
    assert [numbers.tolist() for numbers in NAMED.part("left ear..nose, 5")] == [[10, 11, 0, 1, 2, 5], []]
    assert [len(numbers) for numbers in NAMED.part()] == [12, 8]
    for text in ("3..4", "0..1:5", "3..", ""):
        with pytest.raises(InputError):
            NAMED.part(text)


def test_one_label_or_a_foreign_outline_is_refused():
    with pytest.raises(InputError, match="two labels"):
        NAMED.with_classifier([outline(ring(12))], ["round"])
    with pytest.raises(InputError, match="model that found them"):
        NAMED.apply(outline(ring(12), view=1))
