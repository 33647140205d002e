import json

import pytest
from planted import find, photo, scene_of, thing

from ism_perception.errors import InputError
from ism_perception.evaluation.classes import EvaluationByClass, evaluation_for
from ism_perception.evaluation.report import in_words, write_report

A, B, C, D = ((x, 10, x + 40, 50) for x in (0, 50, 100, 150))
SHORT = (0, 60, 40, 80)


@pytest.fixture
def evaluation():
    """A duck is found, a cat is taken for a duck, a cat is found, and a drill is taken for a cat."""
    evaluation = EvaluationByClass({"duck": 30, "cat": 30, "<i>can": 10})
    names = {A: "Duck", B: "cat", C: "cat", D: "drill", SHORT: "duck"}
    finds = {A: ("duck", 0.9), B: ("duck", 0.95), C: ("cat", 0.8), D: ("cat", 0.7)}
    evaluation.add(
        photo(*(thing(box, class_name=name) for box, name in names.items())),
        scene_of(*(find(box, score, class_name=name) for box, (name, score) in finds.items())),
    )
    return evaluation


def test_a_detection_of_the_wrong_class_is_a_miss_and_a_false_alarm(evaluation):
    rows = {
        name: [figures.get(key) for key in ("objects", "found", "false_alarms", "box_ap50")]
        for name, figures in evaluation.figures_by_class().items()
    }
    assert rows == {"duck": [1, 1, 1, 0.5], "cat": [2, 1, 1, 0.5], "<i>can": [0, 0, 0, None]}
    figures = evaluation.figures()
    assert [figures[key] for key in ("objects", "found", "false_alarms", "mean_box_ap50")] == [3, 2, 2, 0.5]
    assert figures["right_class"] == pytest.approx(2 / 3)


def test_the_confusion_counts_each_object_and_each_false_alarm_once(evaluation):
    cells = {(true, found): n for true, row in evaluation.class_confusion().items() for found, n in row.items() if n}
    assert cells == {("duck", "duck"): 1, ("cat", "duck"): 1, ("cat", "cat"): 1, ("background", "cat"): 1}


def test_each_class_counts_from_its_own_height():
    evaluation = EvaluationByClass({"duck": 30, "can": 10})
    evaluation.add(photo(thing(SHORT, class_name="can"), thing((50, 60, 90, 80), class_name="duck")), scene_of())
    assert evaluation.figures()["objects"] == evaluation.class_confusion()["can"]["background"] == 1


def test_the_report_and_the_terminal_have_both_tables_and_name_what_was_left_out(evaluation, tmp_path):
    write_report(tmp_path, evaluation, title="table")
    record, page = json.loads((tmp_path / "figures.json").read_text()), (tmp_path / "report.html").read_text()
    assert (record["classes"]["cat"]["found"], record["class_confusion"]["cat"]["duck"]) == (1, 1)
    assert "Confusion of classes" in page
    assert "<i>" not in page
    lines = [line.split() for line in in_words(evaluation).splitlines()]
    assert ["cat", "2", "1", "1", "0.500", "0.333"] in lines
    assert ["cat", "1", "1", "0", "0"] in lines
    assert "count as background: drill." in in_words(evaluation)


def test_parts_are_compared_with_those_of_their_own_class():
    evaluation = EvaluationByClass({"car": 0, "bus": 0})
    names = "background", "bus/wheel", "car/wheel"
    truth = photo(thing(A, parts=1, sets=[[], ["front_wheel"]], class_name="car"))
    evaluation.add(truth, scene_of(find(A, parts=2), part_names=names))
    assert evaluation.figures()["part_error"] == evaluation.figures_by_class()["car"]["part_error"] == 0


def test_objects_without_a_class_are_refused_only_for_a_model_of_several():
    evaluation_for({"duck": 0}).add(photo(thing(A)), scene_of())
    with pytest.raises(InputError, match="duck, cat is annotated with --class"):
        evaluation_for({"duck": 0, "cat": 0}).add(photo(thing(A)), scene_of())
