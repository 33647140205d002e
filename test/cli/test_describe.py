import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from rtsp import RtspServer

from ism_perception import Model, Pipeline
from ism_perception.cli.main import main
from ism_perception.data.native_writer import write_dataset
from ism_perception.data.video_writer import VideoWriter
from ism_perception.render.traffic import street


def ism(*arguments, error=None):
    run = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert run.exit_code == (1 if error else 0), run.output
    assert not error or (error in run.output and len(run.output.splitlines()) == 1), run.output
    return run.stdout


def table(text):
    return list(csv.DictReader(text.splitlines()))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("describe") / "photos"
    write_dataset(folder, street(5, fps=1))
    return folder


@pytest.fixture(scope="module")
def results(photos):
    ism("detect", "car", photos, "--out", photos.with_name("results"))
    return photos.with_name("results")


@pytest.fixture
def planted(tmp_path):
    """Results in which the mean car is low in even frames and tall in odd ones, and the last frame is empty."""
    mean = Model.read("car").outlines.shapes[0].mean
    cars = [
        {
            "id": 1,
            "class": "car",
            "score": 0.9,
            "box": [0, 0, 9, 9],
            "outline": (mean * (1, 1 + k % 2 + k / 50)).tolist(),
        }
        for k in range(6)
    ]
    lines = [json.dumps({"frame": f"{k:06}", "detections": cars[k : k + 1]}) for k in range(7)]
    (tmp_path / "planted").mkdir()
    (tmp_path / "planted/detections.jsonl").write_text("\n".join(lines))
    (tmp_path / "labels.csv").write_text("frame;label\n0;low\n000001.jpg;=tall\n")
    return tmp_path / "planted"


def test_classify_from_one_example_a_class_and_from_the_saved_model(planted, tmp_path):
    teaching = "--examples", planted, "--labels", tmp_path / "labels.csv"
    ism(
        "describe", "classify", "car", *teaching, planted, "--out", tmp_path / "out.csv", "--save", tmp_path / "own.ism"
    )
    text = (tmp_path / "out.csv").read_text()
    assert text.splitlines() == ["frame,label", *(f"{k:06},{x}" for k, x in enumerate(["low", "'=tall"] * 3 + [""]))]
    assert ism("describe", "classify", tmp_path / "own.ism", planted) == text
    assert table(ism("describe", "classify", tmp_path / "own.ism", planted, "--each"))[-1]["id"] == "1"


def test_a_weak_detection_is_labelled_with_a_warning(planted, tmp_path, caplog):
    file = planted / "detections.jsonl"
    file.write_text(file.read_text().replace('"score": 0.9', '"score": 0.2', 1))
    command = "describe", "classify", "car", planted, "--examples", planted, "--labels", tmp_path / "labels.csv"
    assert table(ism(*command))[0]["label"] == "low" and "000000 may show no car" in caplog.text
    assert table(ism(*command, "--min-score", 0.5))[0]["label"] == ""
    assert table(ism(*command, "--each"))[0]["frame"] == "000001"


def test_classify_says_what_is_wrong_and_writes_nothing(planted, tmp_path):
    labels, out = tmp_path / "labels.csv", tmp_path / "out.csv"
    command = "describe", "classify", "car", planted, "--examples", planted, "--labels", labels, "--out"
    ism(*command, labels, error="would replace your labels")
    ism(*command[:4], error="holds no classifier")
    for rows, error in (("0,a\n9,b", "got '9'"), ("0,a\n6,b", "any example of b"), ("0,a\n1,a", "two labels")):
        labels.write_text(f"frame,label\n{rows}\n")
        ism(*command, out, error=error)
    assert not out.exists()


def test_names_reach_the_picture_and_every_detection(tmp_path):
    places = ",".join(f"{view}:3" for view in range(len(Model.read("car").outlines.shapes)))
    ism("describe", "landmarks", "car", "--out", tmp_path / "plain.png")
    ism(
        "describe",
        "landmarks",
        "car",
        f"roof={places}",
        "--out",
        tmp_path / "named.png",
        "--save",
        tmp_path / "own.ism",
    )
    plain, named = (cv2.imread(str(tmp_path / name)) for name in ("plain.png", "named.png"))
    assert 0 < (plain != named).mean() < 0.1
    detections = Pipeline(Model.load(tmp_path / "own.ism"))(street(1)[0].frame.image).detections
    assert {detection.landmarks.names[3] for detection in detections} == {"roof"}
    ism("describe", "landmarks", "car", "roof=999", "--save", tmp_path / "own.ism", error="got '999'")


def commonest_view(results):
    lines = map(json.loads, (results / "detections.jsonl").read_text().splitlines())
    found = [
        (f"{line['frame']}:{detection['id']}", detection["view"]) for line in lines for detection in line["detections"]
    ]
    view = np.bincount([view for _, view in found]).argmax()
    return view, [name for name, detection in found if detection == view]


def test_query_gives_metres_alike_from_photos_and_from_results(photos, results):
    view, _ = commonest_view(results)
    question = f"distance({view}:0, {view}:20)"
    fresh, stored = (
        table(ism("describe", "query", "car", source, "--where", f"{question} > 0.2 m")) for source in (photos, results)
    )
    metres = [[float(row[f"distance({view}:0 {view}:20) m"]) for row in rows] for rows in (fresh, stored)]
    assert metres[0] == pytest.approx(metres[1], abs=0.01) and 0.2 < min(metres[0]) <= max(metres[0]) < 6


def test_search_and_cluster_write_tables_and_sheets(photos, results, tmp_path):
    _, names = commonest_view(results)
    ism("describe", "search", "car", results, "--like", names[0], "--out", tmp_path / "search")
    rows = table((tmp_path / "search/matches.csv").read_text())
    assert {f"{row['frame']}:{row['id']}" for row in rows} == set(names[1:])
    ism("describe", "search", "car", results, "--like", photos / "images/000002.png", "--out", tmp_path / "search")
    assert table((tmp_path / "search/matches.csv").read_text())[0] == {"frame": "000002", "id": "1", "distance": "0.0"}
    ism("describe", "cluster", "car", results, "--by", "colour", "--groups", 2, "--out", tmp_path / "groups")
    assert {row["group"] for row in table((tmp_path / "groups/groups.csv").read_text())} == {"1", "2"}
    for sheet in ("search/matches.jpg", "groups/group-1.jpg", "groups/group-2.jpg"):
        assert cv2.imread(str(tmp_path / sheet)).std() > 20


def test_results_without_pictures_still_give_tables(planted, tmp_path, caplog):
    ism("describe", "cluster", "car", planted, "--groups", 2, "--out", tmp_path / "groups")
    assert len(table((tmp_path / "groups/groups.csv").read_text())) == 6 and "--keep-images" in caplog.text
    ism("describe", "cluster", "car", planted, "--by", "colour", "--out", tmp_path / "colours", error="--keep-images")
    assert not (tmp_path / "colours").exists()


def test_results_of_another_model_are_refused(planted, tmp_path):
    other = shutil.copytree(planted, tmp_path / "other") / "detections.jsonl"
    text = other.read_text()
    for changed in (text.replace('"car"', '"horse"'), text.replace("[[", "[[0, 0], [")):
        other.write_text(changed)
        ism("describe", "query", "car", other.parent, "x(0)", error="use the model that found them")


def test_one_class_of_several_is_never_saved_over_the_others(model, tmp_path, monkeypatch):
    monkeypatch.setattr(type(model.search), "class_count", 2)
    (kind,), both = model.classes, tmp_path / "both.ism"
    replace(model, classes=(kind, replace(kind, name="cart", index=1))).save(both)
    before = both.read_bytes()
    ism("describe", "landmarks", both, "--out", tmp_path / "shape.png", error="expected a model of one class")
    ism("describe", "landmarks", f"{both}:car", "nose=0:1", "--save", both, error="would replace its car, cart")
    assert both.read_bytes() == before


def test_a_stream_is_recorded_so_that_its_objects_can_be_shown(model_path, tmp_path):
    image = street(1, size=(480, 320))[0].frame.image
    with VideoWriter(tmp_path / "road.mp4") as video:
        for number in range(50):
            video.add(image, number / 5)
    with RtspServer(tmp_path / "road.mp4") as server:
        ism("describe", "cluster", model_path, server.address, "--duration", 1, "--groups", 2, "--out", tmp_path / "o")
    assert len(table((tmp_path / "o/groups.csv").read_text())) >= 2 and (tmp_path / "o/group-2.jpg").exists()
