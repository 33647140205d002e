"""Teaches the duck of `table` through the interface of the page of `ism teach`, and scores it on the test photos.

A simulated user clicks once on each of ten ducks, trains, judges every proposal, and trains again. Only that user
reads the training photos' labels. It needs the extra `teach`.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import click
import cv2
import numpy as np
from options import data_option

from ism_perception import Evaluation, Model, Pipeline, open_dataset
from ism_perception.annotate.teaching.encoder import Encoder
from ism_perception.annotate.teaching.session import Session, add_input
from ism_perception.annotate.teaching.store import Store
from ism_perception.annotate.teaching.trainer import Trainer
from ism_perception.core.arrays import box_ious, region
from ism_perception.evaluation.figures import RANKING_SCORE
from ism_perception.evaluation.matching import covered
from ism_perception.web.app import create_app

CLICKS = 10


@contextmanager
def timed(step: str) -> Iterator[None]:
    wall, processor = time.perf_counter(), time.process_time()
    yield
    print(f"{step}: {time.perf_counter() - wall:.1f} s, {time.process_time() - processor:.1f} s of CPU", flush=True)


class User:
    """Knows what each frame shows, and does only what the page can."""

    def __init__(self, app, truths, name: str) -> None:
        self.client, self.truths, self.name = app.test_client(), truths, name
        self.state = self.client.get("/api/state").json

    def do(self, action: str, **details) -> None:
        place = {"frame": self.state["frame"]["id"], "mark": self.state["selected"]}
        self.state = self.client.post(f"/api/{action}", json=place | details).json
        assert "error" not in self.state, self.state

    def wait(self, busy) -> None:
        while busy(self.state):
            time.sleep(0.6)
            self.state = self.client.get("/api/state", query_string={"frame": self.state["frame"]["id"]}).json

    def click(self) -> None:
        seconds = []
        for frame in self.state["frames"]:
            truth = self.truths[frame["name"]]
            if len(seconds) == CLICKS or not truth.objects:
                continue
            self.state = self.client.get("/api/state", query_string={"frame": frame["id"]}).json
            self.wait(lambda state: not state["frame"]["encoded"])
            mask = covered(truth.objects[:1], truth.frame.image.shape[:2])
            y, x = divmod(int(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).argmax()), mask.shape[1])
            wall, processor = time.perf_counter(), time.process_time()
            self.do("object", name=self.name, point=[x, y])
            seconds.append((time.perf_counter() - wall, time.process_time() - processor))
            self.do("done")
        print("From a click to its mask, median: {:.3f} s, {:.3f} s of CPU".format(*np.median(seconds, axis=0)))

    def train(self) -> None:
        self.do("train")
        self.wait(lambda state: state["training"]["stage"] in ("training", "proposing"))
        assert not self.state["training"]["error"], self.state["training"]

    def review(self) -> None:
        verdicts, seen = Counter(), {None}
        self.do("review")
        while self.state["selected"] not in seen:
            seen.add(self.state["selected"])
            (box,) = (mark["box"] for mark in self.state["frame"]["marks"] if mark["id"] == self.state["selected"])
            truth = self.truths[self.state["frame"]["name"]]
            iou = box_ious(np.array([box]), np.reshape([item.box for item in truth.objects], (-1, 4))).max(initial=0)
            hidden = truth.ignore is not None and truth.ignore[region(box)].mean() > 0.2
            verdict = "accept" if iou >= 0.6 else "skip" if iou > 0.1 or hidden else "reject"
            verdicts[verdict] += 1
            self.do(verdict)
        print(dict(verdicts))


def score(path: Path, photos) -> None:
    model = Model.load(path)
    pipeline, evaluation = Pipeline(model, min_score=RANKING_SCORE), Evaluation(min_height=model.min_height)
    for photo in photos:
        evaluation.add(photo, pipeline(photo.frame.image))
    figures = evaluation.figures()
    print(json.dumps({key: figures[key] for key in ("objects", "found", "false_alarms", "box_ap50")}), flush=True)


@click.command(help=__doc__)
@data_option
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder for the data set.")
@click.option("--name", default="duck", help="The class to teach.")
def main(data: Path, out: Path, name: str) -> None:
    train, test = (open_dataset(data / "table" / split, class_name=name) for split in ("train", "test"))
    with ExitStack() as stack:
        with timed("Starting"):
            store = stack.enter_context(closing(Store(out)))
            add_input(store, data / "table" / "train" / "images", count=100)
            session = Session(store, stack.enter_context(closing(Encoder())))
        trainer = Trainer(session)
        user = User(create_app(session, trainer), {photo.frame.name: photo for photo in train}, name)
        for step, run in ("Clicking", user.click), ("Training", user.train), ("Reviewing", user.review):
            with timed(step):
                run()
        score(trainer.model_path, test)
        with timed("Training again"):
            user.train()
        score(trainer.model_path, test)


if __name__ == "__main__":
    main()
