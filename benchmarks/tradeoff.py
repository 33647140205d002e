"""Plots the bundled model's accuracy against its time, as the least height makes the search coarser or finer.

    python benchmarks/tradeoff.py PEER.onnx tradeoff.svg

Reads ISM_DATA. Accuracy is box AP50 on street/test, always for cars from 40 px. Time is that of a 640x480 frame.
"""

from functools import partial
from pathlib import Path

import click
import cv2
import numpy as np
from matplotlib.figure import Figure
from options import data_option
from speed_peer import Peer, middle, street_camera, timed

from ism_perception import Model, Pipeline
from ism_perception.data.datasets import open_dataset
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation

HEIGHTS = 28, 34, 40, 50, 64, 80


@click.command(help=__doc__)
@data_option
@click.argument("peer_path", metavar="PEER", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(data: Path, peer_path: Path, out: Path) -> None:
    cv2.setNumThreads(1)
    photos, peer, model = list(open_dataset(data / "street/test")), Peer(peer_path), Model.load("car")
    frames, points = [middle(photo.frame.image, (640, 480)) for photo in photos], []
    for height in HEIGHTS:
        pipeline, evaluation = Pipeline(model, min_height=height), Evaluation(min_height=40)
        times = [(peer.seconds(), timed(partial(pipeline, frame, street_camera()), 1)[0]) for frame in frames]
        theirs, ours = np.mean(times, axis=0)
        pipeline.min_score = RANKING_SCORE
        for photo in photos:
            evaluation.add(photo, pipeline(photo.frame.image))
        points.append((theirs / ours, evaluation.figures()["box_ap50"]))
        click.echo(f"from {height} px: {points[-1][0]:.2f} times as fast, AP50 {points[-1][1]:.3f}")

    figure = Figure((6, 3.4), layout="constrained", facecolor="white")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), "o-")
    for height, point in zip(HEIGHTS, points, strict=True):
        axes.annotate(f"{height} px", point, (4, -13), textcoords="offset points", fontsize=8)
    axes.axvline(1, color="grey", linestyle=":")
    axes.set(xlabel="Speed, in multiples of YOLO11n-seg's network", ylabel="Box AP50 on street")
    axes.set_title("The bundled car, by min_height (default 40 px)", fontsize=10)
    figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    main()
