import base64
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from planted import find, photo, scene_of, thing

from ism_perception.core.scene import Cuboid
from ism_perception.evaluation.figures import Evaluation
from ism_perception.evaluation.glossary import ENTRIES
from ism_perception.evaluation.report import notes, write_report
from ism_perception.evaluation.summary import summary

MARKUP = '"><script>alert(1)</script>{{7*7}}'
BOX, CUT = (10, 10, 50, 50), (160, 10, 200, 50)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def evaluation():
    """It has every figure of a photo with several objects of one class."""
    both = {"depth": 9, "cuboid": Cuboid(centre=np.array([0, 0, 9.0]), size=np.ones(3), rotation=np.eye(3))}
    parts = {"parts": np.repeat([1, 2], 20), "sets": [[], [MARKUP], ["rear_light"]]}
    truth = photo(thing(BOX, **parts, **both), thing(CUT, id=1, **both), name=MARKUP + "\udce9", exhaustive=False)
    finds = find(BOX, track_id=1, **both), find(CUT, **both), find((80, 10, 120, 50), 0.6, class_name=MARKUP)
    evaluation = Evaluation(pictures=3)
    evaluation.add(truth, scene_of(*finds, part_names=("background", MARKUP, "light", "wheel")))
    return evaluation


@pytest.fixture(scope="module")
def folder(evaluation, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_report(folder, evaluation, title=MARKUP, facts={MARKUP: MARKUP}, extra={"dropped": 3})
    return folder


def test_the_json_has_the_figures_the_extras_and_the_confusion_matrix(evaluation, folder):
    record = json.loads((folder / "figures.json").read_text())
    assert record.pop("confusion")["light"] == {"background": 0, MARKUP: 1, "light": 0, "wheel": 0}
    assert record == evaluation.figures() | {"dropped": 3}


def test_the_page_holds_its_own_curves_and_pictures(folder):
    links = [
        value for _, tag in Page(folder / "report.html").tags for key, value in tag.items() if key in ("src", "href")
    ]
    files = [(kind, base64.b64decode(data)) for kind, data in (link.split(";base64,") for link in links)]
    assert [kind for kind, _ in files] == ["data:image/svg+xml"] * 7 + ["data:image/jpeg"] * 3
    assert all(ElementTree.fromstring(data).tag.endswith("svg") for _, data in files[:7])
    assert cv2.imdecode(np.frombuffer(files[-1][1], np.uint8), cv2.IMREAD_COLOR).shape == (100, 200, 3)


def test_names_stay_text(folder):
    page = Page(folder / "report.html")
    assert "script" not in dict(page.tags)
    assert page.text.count(MARKUP) == 7


def test_every_figure_is_explained_and_printed(evaluation, folder):
    figures, text = evaluation.figures(), Page(folder / "report.html").text
    keys = {key for key in figures if not key.startswith(("recall_", "precision_"))}
    assert keys == {key for key in ENTRIES if not key.startswith(("any_score_", "mean_box_", "right_class"))}
    assert all(ENTRIES[key].meaning in text and ENTRIES[key].title in summary(figures) for key in keys)
    assert "precision of light" in summary(figures)


def test_notes_say_what_could_mislead(evaluation):
    partly, grouped, unlabelled = notes(evaluation)
    assert "false alarm" in partly
    assert grouped.endswith("rear_light as light.")
    assert unlabelled.endswith(": wheel.")


@pytest.mark.parametrize("pairs", [[], [(photo(thing(BOX)), scene_of())], [(photo(), scene_of(find(BOX)))]])
def test_a_run_with_nothing_right_still_has_a_report(pairs, tmp_path):
    evaluation = Evaluation(pictures=1)
    for pair in pairs:
        evaluation.add(*pair)
    write_report(tmp_path, evaluation, title="nothing")
    assert ("Worst cases" in Page(tmp_path / "report.html").text) == bool(pairs)
