import json
import re
import shutil
from dataclasses import replace

import cv2
import pytest
from click.testing import CliRunner

from ism_perception.cli.main import main
from ism_perception.data.bags.truth import write_truth_bag
from ism_perception.data.datasets import open_dataset
from ism_perception.data.native_writer import write_dataset
from ism_perception.data.results import read_results
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.render.traffic import street


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate") / "street"
    write_dataset(folder, street(3, size=(480, 320)))
    return folder


def ism(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.fixture
def evaluate(model_path, tmp_path):
    def run(*arguments):
        result = ism("evaluate", model_path, *arguments, "--out", tmp_path / "report")
        assert result.exit_code == 0, result.output
        assert (tmp_path / "report" / "report.html").exists()
        figures = json.loads((tmp_path / "report" / "figures.json").read_text())
        return {key: value for key, value in figures.items() if key != "confusion"}

    return run


def test_a_folder_a_bag_and_the_files_of_ism_detect_give_the_same_figures(evaluate, dataset, model_path, tmp_path):
    figures = evaluate(dataset, "--fps", 10, "--min-height", 45)
    assert figures["found"] > 0
    assert figures.keys() > {"box_ap50", "idf1", "part_error", "distance_error", "position_error_m", "recall_wheel"}

    write_truth_bag(tmp_path / "truth.mcap", open_dataset(dataset))
    assert evaluate(tmp_path / "truth.mcap", "--min-height", 45) == pytest.approx(figures, abs=1e-3)

    ism("detect", model_path, dataset, "--fps", 10, "--min-score", RANKING_SCORE, "--out", tmp_path / "results")
    evaluation = Evaluation(min_height=45)
    for truth, (_, _, scene) in zip(open_dataset(dataset), read_results(tmp_path / "results"), strict=True):
        evaluation.add(truth, scene)
    assert evaluation.figures() == pytest.approx(figures, abs=1e-2)


def test_objects_shorter_than_the_model_searches_for_do_not_count(evaluate, dataset, model, tmp_path):
    heights = [item.box[3] - item.box[1] for truth in open_dataset(dataset) for item in truth.objects]
    short = sum(height < model.min_height for height in heights)
    assert short
    assert evaluate(dataset)["objects"] == len(heights) - short
    assert f"pixels tall are ignored: {short} of them" in (tmp_path / "report" / "report.html").read_text()
    assert evaluate(dataset, "--min-height", min(heights))["objects"] == len(heights)


def test_one_command_learns_every_class_and_each_is_scored(dataset, tmp_path):
    def labelled(folder, names):
        photos = (
            replace(truth, objects=tuple(replace(item, class_name=names[item.id % 2]) for item in truth.objects))
            for truth in open_dataset(dataset)
        )
        write_dataset(tmp_path / folder, photos)
        return tmp_path / folder

    lanes, path, report = labelled("lanes", ["going", "coming"]), tmp_path / "lanes.ism", tmp_path / "report"
    trained = ism("train", lanes, "--out", path, "--effort", 0.05)
    assert re.search(r"Training 100%.*Wrote .*lanes.ism", trained.output, re.DOTALL), trained.output

    def scored(*arguments):
        result = ism("evaluate", path, *arguments, "--min-height", 40, "--out", report)
        return result.output, json.loads((report / "figures.json").read_text())

    tall = [item.class_name for truth in open_dataset(lanes) for item in truth.objects if item.mask.shape[0] >= 40]
    printed, figures = scored(lanes)
    assert "Confusion of classes" in printed
    for name in "coming", "going":
        assert figures["classes"][name]["objects"] == sum(figures["class_confusion"][name].values()) == tall.count(name)
    assert scored(lanes, "--class", "Coming")[1]["objects"] == tall.count("coming") > 0
    vehicles = labelled("vehicles", ["vehicle"] * 2)
    assert "--class 'vehicle|coming'" in scored(vehicles)[0]
    assert scored(vehicles, "--class", "vehicle|coming|going")[1]["objects"] == len(tall)


def test_without_annotations_every_detection_is_a_false_alarm(evaluate, dataset, caplog):
    figures = evaluate(dataset / "images")
    assert figures.pop("false_alarms") >= 3
    assert figures == {"frames": 3, "objects": 0, "found": 0}
    assert "no annotations" in caplog.text


def test_masks_of_motion_give_figures_of_pixels(evaluate, dataset, tmp_path):
    shutil.copytree(dataset / "images", tmp_path / "road" / "images")
    (tmp_path / "road" / "motion").mkdir()
    for path in (dataset / "instances").iterdir():
        instances = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        motion = (instances > 0) * 255 - (instances == 255) * 85
        cv2.imwrite(str(tmp_path / "road" / "motion" / path.name), motion.astype("uint8"))
    figures = evaluate(tmp_path / "road")
    assert set(figures) == {"frames", "pixel_precision", "pixel_recall", "pixel_f_measure"}
    assert figures["pixel_f_measure"] > 0.6


def test_a_mask_of_another_size_ends_the_run_and_leaves_nothing(dataset, model_path, tmp_path):
    mask = shutil.copytree(dataset, tmp_path / "set") / "instances" / "000002.png"
    cv2.imwrite(str(mask), cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE)[:100])
    result = ism("evaluate", model_path, tmp_path / "set", "--out", tmp_path / "report")
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert str(mask) in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
