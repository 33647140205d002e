"""What each action of the page leaves in the data set. test_browser.py runs the page itself, with SAM and training."""

import json
import threading
from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from clicking import FloodFill, User
from planted import find, scene_of

from ism_perception.annotate import sam
from ism_perception.annotate.teaching import store as storing
from ism_perception.annotate.teaching import trainer as training
from ism_perception.annotate.teaching.session import Session, add_input
from ism_perception.annotate.teaching.store import Store
from ism_perception.annotation import PARTS
from ism_perception.cli.main import main
from ism_perception.core.arrays import region
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError
from ism_perception.web.app import create_app, listen

DUCK, BEAK, MUG = (10, 10, 50, 50), (50, 20, 60, 30), (100, 40, 140, 90)
ON_DUCK, ON_BEAK, ON_MUG = [20, 20], [55, 25], [120, 60]
YELLOW, RED, BLUE = (0, 220, 250), (0, 0, 250), (250, 0, 0)


@pytest.fixture
def start(tmp_path):
    """Starts `ism teach` on the photos a, b and c, after ending the one before."""
    (tmp_path / "photos").mkdir()
    for number, name in enumerate("abc"):
        image = np.full((100, 200, 3), 60 + 30 * number, np.uint8)
        image[region(DUCK)], image[region(BEAK)], image[region(MUG)] = YELLOW, RED, BLUE
        cv2.imwrite(str(tmp_path / "photos" / f"{name}.png"), image)
    write_camera(tmp_path / "photos" / "camera_info.yaml", Camera(fx=200, fy=200, cx=100, cy=50, size=(200, 100)))
    with ExitStack() as stack:

        def start():
            stack.close()
            store = stack.enter_context(closing(Store(tmp_path / "set")))
            add_input(store, tmp_path / "photos", count=10)
            session = Session(store, FloodFill([YELLOW, RED]))
            trainer = training.Trainer(session)
            stack.callback(trainer.stop)
            user = User(create_app(session, trainer))
            user.trainer = trainer
            user.open("a")
            return user

        yield start


@pytest.fixture
def user(start):
    return start()


@pytest.fixture
def saved(tmp_path):
    return lambda: {photo.frame.name: photo for photo in open_dataset(tmp_path / "set")}


def boxes(photo):
    return [(item.class_name, item.box) for item in photo.objects]


def files(folder):
    return {path: path.read_bytes() for path in folder.glob("[!.]*/*")}


@pytest.fixture
def reviewing(user, model, monkeypatch):
    """The ducks of frame a are marked, and a round has proposed the duck and the mug on b and c."""
    scores = iter([0.9, 0.6, 0.8, 0.3])
    monkeypatch.setattr(training, "train", lambda *_, **__: model)
    monkeypatch.setattr(
        training,
        "Pipeline",
        lambda *_, **__: lambda _: scene_of(*(find(box, next(scores), class_name="duck") for box in (DUCK, MUG))),
    )
    user.do("object", name="duck", point=ON_DUCK)
    user.do("object", name="duck", point=ON_BEAK)
    user.do("done")
    user.do("train")
    user.trainer._thread.join()
    user.do("review")
    return user


def test_a_click_is_in_an_ordinary_data_set_at_once(user, saved, caplog):
    user.do("object", name=" duck ", point=ON_DUCK)
    (photo,) = saved().values()
    assert (photo.frame.name, boxes(photo), photo.frame.camera.fx) == ("a", [("duck", DUCK)], 200)
    assert photo.objects[0].mask.all()
    assert photo.objects[0].model_labelled
    assert not photo.exhaustive
    assert not caplog.records


def test_clicks_correct_a_mask_and_mark_a_part_and_a_region_to_ignore(user, saved):
    user.do("object", name="duck", point=ON_DUCK)
    user.do("other-shape")
    assert user.selected["box"] == [10, 10, 60, 50]
    user.do("add", point=ON_MUG)
    user.do("add", point=ON_BEAK)
    user.do("subtract", point=ON_MUG)
    user.do("part", name="beak", point=ON_BEAK)
    user.do("ignore", box=[150, -5, 230, 20])
    photo = saved()["a"]
    assert boxes(photo) == [("duck", (10, 10, 60, 50))]
    parts = photo.objects[0].channels[PARTS]
    assert (parts.sets[parts.values[15, 45]], parts.sets[parts.values[5, 5]]) == ({"beak"}, {"body"})
    assert photo.ignore.sum() == photo.ignore[:20, 150:].sum() == 1000


def test_part_values_follow_the_list_when_a_part_is_no_longer_used(user, saved):
    for name, part in ("a", "baek"), ("b", "beak"):
        user.open(name)
        user.do("object", name="duck", point=ON_DUCK)
        user.do("add", point=ON_BEAK)
        user.do("part", name=part, point=ON_BEAK)
    user.open("a")
    user.do("delete", mark=user.state["frame"]["marks"][0]["id"])
    (photo,) = saved().values()
    parts = photo.objects[0].channels[PARTS]
    assert parts.sets[parts.values[15, 45]] == {"beak"}
    assert {"baek"} not in parts.sets


def test_only_a_frame_that_is_done_for_every_class_teaches_background(user, saved):
    user.do("object", name="duck", point=ON_DUCK)
    user.do("done")
    assert user.state["frame"]["name"] != "a"
    assert saved()["a"].exhaustive
    user.do("object", name="mug", box=list(MUG))
    assert not saved()["a"].exhaustive
    user.do("rename", old="mug", name="DUCK")
    assert saved()["a"].exhaustive
    assert [(each["name"], each["count"]) for each in user.state["classes"]] == [("duck", 2)]


def test_drawing_an_object_again_replaces_it(user, saved):
    user.do("object", name="duck", point=ON_DUCK)
    user.do("object", name="goose", box=list(DUCK))
    assert boxes(saved()["a"]) == [("goose", DUCK)]


def test_every_action_is_undone_and_redone_after_a_restart(start, tmp_path):
    user, history = start(), [{}]
    for action, details in [
        ("object", {"name": "duck", "point": ON_DUCK}),
        ("add", {"point": ON_BEAK}),
        ("part", {"name": "beak", "point": ON_BEAK}),
        ("done", {}),
        ("object", {"name": "mug", "point": ON_MUG}),
        ("rename", {"old": "duck", "name": "goose"}),
    ]:
        user.do(action, **details)
        history.append(files(tmp_path / "set"))
    user = start()
    assert len(user.state["frames"]) == 3
    for action, states in ("undo", history[-2::-1]), ("redo", history[1:]):
        for expected in states:
            user.do(action)
            assert files(tmp_path / "set") == expected
        assert f"nothing to {action}" in user.refusal(action)


def test_an_action_that_was_cut_short_is_finished_at_the_next_start(start, saved, monkeypatch):
    user, write = start(), storing._write
    user.do("object", name="duck", point=ON_DUCK)

    def killed(path, content):
        if path.parent.name == "instances":
            raise KeyboardInterrupt
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storing, "_write", killed)
        user.do("object", name="beak", point=ON_BEAK)
    start()
    assert boxes(saved()["a"]) == [("duck", DUCK), ("beak", BEAK)]


def test_a_file_that_was_repainted_elsewhere_is_never_overwritten(user, tmp_path):
    user.do("object", name="duck", point=ON_DUCK)
    user.do("done")
    repainted = tmp_path / "set" / "instances" / "a.png"
    cv2.imwrite(str(repainted), np.ones((100, 200), np.uint8))
    user.do("object", name="mug", point=ON_MUG)
    user.open("a")
    assert "changed outside this page" in user.refusal("object", name="mug", point=ON_MUG)
    assert cv2.imread(str(repainted)).all()


def test_proposals_come_least_sure_first_and_a_rejected_one_is_background(reviewing, saved):
    scores = []
    for verdict in "reject", "skip", "accept", "accept", "reject":
        scores.append(reviewing.selected["score"])
        reviewing.do(verdict)
    assert scores == [0.3, 0.6, 0.8, 0.9, 0.6]
    assert (reviewing.state["proposals"], reviewing.state["model"]["outdated"]) == (0, True)
    photo = saved()["b"]
    assert boxes(photo) == [("duck", DUCK)]
    assert photo.exhaustive
    assert not photo.ignore[region(MUG)].any()
    assert photo.ignore[:, 150:].all()
    reviewing.do("undo")
    assert (reviewing.selected["kind"], reviewing.selected["score"]) == ("proposal", 0.6)


def test_a_proposal_is_accepted_by_a_correction_or_as_another_class(reviewing, saved):
    name = reviewing.state["frame"]["name"]
    reviewing.do("accept", name="mug")
    reviewing.do("skip")
    reviewing.do("add", point=ON_BEAK)
    assert boxes(saved()[name]) == [("duck", (10, 10, 60, 50)), ("mug", MUG)]


def test_the_model_and_the_proposals_outlast_a_restart(reviewing, start, tmp_path):
    state = start().state
    assert (state["proposals"], state["model"]["outdated"]) == (4, False)
    assert state["model"]["launch"].split()[4] == f"model:={tmp_path / 'set' / 'model.ism'}"
    assert "Box AP50" in [figure["title"] for figure in state["model"]["figures"]]


def test_training_reports_progress_and_can_be_stopped_or_fail(reviewing, monkeypatch):
    begun = threading.Event()

    def endless(*_, progress, **__):
        while True:
            progress(0.25)
            begun.set()

    monkeypatch.setattr(training, "train", endless)
    reviewing.do("train")
    assert begun.wait(30)
    reviewing.do("accept")
    assert reviewing.state["training"] == {"stage": "training", "share": 0.25, "error": ""}
    assert "running already" in reviewing.refusal("train")
    reviewing.do("stop")
    assert (reviewing.state["training"]["stage"], reviewing.state["proposals"]) == ("idle", 3)

    def refuse(*_, **__):
        raise InputError("too small")

    monkeypatch.setattr(training, "train", refuse)
    reviewing.do("train")
    reviewing.do("stop")
    assert reviewing.state["training"]["error"] == "too small"


@pytest.mark.parametrize(
    ("action", "details", "cause"),
    [
        ("object", {"name": " ", "point": ON_DUCK}, "type the name of the class"),
        ("object", {"name": "a|b", "point": ON_DUCK}, "without |"),
        ("object", {"name": "Background", "point": ON_DUCK}, "background"),
        ("object", {"name": "x" * 65, "point": ON_DUCK}, "1 to 64"),
        ("object", {"name": 5, "point": ON_DUCK}, "expected text"),
        ("object", {"name": "duck", "point": [200, 5]}, "inside the frame"),
        ("object", {"name": "duck", "point": [float("nan"), 5]}, "2 numbers"),
        ("object", {"name": "duck", "box": [210, 0, 250, 50]}, "inside the frame"),
        ("object", {"name": "duck", "point": ON_DUCK, "frame": "other"}, "no such frame"),
        ("part", {"name": "beak", "point": ON_BEAK}, "mark the object first"),
        ("add", {"point": ON_BEAK}, "select a mask"),
        ("train", {}, "at least 2"),
    ],
)
def test_a_wrong_action_names_its_cause_and_saves_nothing(user, tmp_path, action, details, cause):
    assert cause in user.refusal(action, **details)
    assert not files(tmp_path / "set")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.test", "Origin": "http://other.test"},
    ],
)
def test_other_origins_are_refused(user, headers):
    frame = user.state["frame"]["id"]
    body = {"frame": frame, "name": "duck", "point": ON_DUCK}
    for path in "/", "/api/state", f"/frames/{frame}.png":
        assert user.client.get(path, headers=headers).status_code in (400, 403)
    assert user.client.post("/api/object", json=body, headers=headers).status_code in (400, 403)
    assert user.client.post("/api/object", data=json.dumps(body), content_type="text/plain").status_code == 415
    assert user.client.get("/api/state").json["undo"] is None


def test_it_serves_only_its_frames_and_only_on_loopback(user):
    for path in "/frames/a.png", "/frames/../../photos/a.png", "/frames/journal.sqlite", "/static/../app.py":
        assert user.client.get(path).status_code == 404
    with user.client.get(f"/frames/{user.state['frame']['id']}.png") as response:
        assert cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_COLOR).shape == (100, 200, 3)
    with listen(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(InputError, match="--port"):
            listen(port)


def test_a_folder_that_is_in_use_or_holds_other_files_is_refused(user, tmp_path):
    with pytest.raises(InputError, match="another `ism teach`"):
        Store(tmp_path / "set")
    with pytest.raises(InputError, match="holds other files"):
        Store(tmp_path / "photos")


def test_new_photos_join_under_free_names_and_known_ones_do_not(start, tmp_path):
    start()
    cv2.imwrite(str(tmp_path / "photos" / "a.png"), np.random.default_rng(0).integers(255, size=(9, 9, 3), dtype="u1"))
    (tmp_path / "photos" / "b.png").rename(tmp_path / "photos" / "renamed.png")
    (tmp_path / "set" / "images").mkdir()
    (tmp_path / "set" / "images" / "a-2.jpg").touch()
    assert sorted(frame["name"] for frame in start().state["frames"]) == ["a", "a-3", "b", "c"]


def test_without_the_extra_one_line_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sam, "installed", lambda: False)
    result = CliRunner().invoke(main, ["teach", str(tmp_path), "--out", str(tmp_path / "set")])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert "pip install '.[teach]'" in result.output
