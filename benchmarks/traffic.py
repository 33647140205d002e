"""How well `ism calibrate` and `ism count` do.

    ISM_DATA=/path/to/sets python benchmarks/traffic.py [PART...]

The parts are rendered, street, halves, counts and memory. The first and the last need no data.
"""

import csv
import json
import math
import os
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import click
import cv2
import numpy as np
import psutil
import yaml

from ism_perception import Model, Mounting, Pipeline, Tracker
from ism_perception.cli.count import count_scenes
from ism_perception.cli.main import main as ism
from ism_perception.data.calibration import read_camera
from ism_perception.data.counts.folder import count_folder
from ism_perception.data.sources import open_frames
from ism_perception.render.traffic import LANES, road
from ism_perception.tracking.counting import TrafficCounter
from ism_perception.tracking.zones import Zones

MODEL = os.environ.get("ISM_MODEL", "traffic")
CLASSES = ("--classes", "car,truck,bus") if MODEL == "traffic" else ()
CLIPS = json.loads(Path(__file__).with_name("model_labelled_crossings.json").read_text())["clips"]
ROADS = [
    (4, 30, 12, 8, 0),
    (4, 80, 85, 22, 2),
    (6, 55, 25, 17, -3),
    (8, 45, 0, 20, 0),
    (8, 60, 90, 25, 1),
    (12, 30, 10, 17, 2),
    (12, 80, 50, 40, -2),
    (5, 70, 15, 22, 0),
]
"""Height in metres; field of view, bearing from along the road, pitch and roll in degrees."""
ROAD_FPS, ROAD_SECONDS = 4, 55
"""About 50 cars pass in that time."""
FPS = 30


def run(*arguments):
    with redirect_stdout(StringIO()):
        ism(list(map(str, arguments)), standalone_mode=False)


def calibrate(work, name, *arguments):
    run("calibrate", *arguments, "--out", work / f"{name}.yaml")
    return work / f"{name}.yaml"


def count(work, source, lines, fps, *arguments):
    (work / "zones.yaml").write_text(yaml.safe_dump({"lines": lines}))
    out = "--out", work / "counts", "--overwrite"
    run("count", MODEL, source, "--zones", work / "zones.yaml", "--fps", fps, *out, *CLASSES, *arguments)
    with (work / "counts" / "crossings.csv").open() as file:
        return list(csv.DictReader(file))


def save(folder, images, suffix=".bmp"):
    folder.mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number:04d}{suffix}"), image)
    return folder


def lines_of(clip):
    return {name: each["line"] for name, each in CLIPS[clip].items()}


def data(name):
    return Path(os.environ["ISM_DATA"], name)


def rendered(work):
    means = []
    for seed, (height, view, bearing, pitch, roll) in enumerate(ROADS):
        mounting = Mounting(height=height, pitch=math.radians(pitch), roll=math.radians(roll))
        shot = {"view": math.radians(view), "bearing": math.radians(bearing), "size": (800, 450), "fps": ROAD_FPS}
        traffic = road(ROAD_FPS * ROAD_SECONDS, mounting, seed=100 + seed, **shot)
        frames = save(work / f"road{seed}", (each.frame.image for each in traffic), ".jpg")
        half = min(6, 0.3 * height / math.tan(mounting.pitch))
        marks = np.array([(60 - half, 0, 0), (60 + half, 0, 0), (60, -5, 0), (60, 5, 0), (61, 0, 0), (60, 0, 0)])
        points = traffic.camera.project(traffic.viewpoint.to_optical(marks))
        length = ",".join(map(str, [*points[:2].round().ravel(), 2 * half]))
        ahead = dict(
            zip(("right", "down", "left", "up"), np.r_[points[4] - points[5], points[5] - points[4]], strict=True)
        )
        errors = []
        for known in (), ("--length", length):
            camera = calibrate(work, "road", frames, "--fps", ROAD_FPS, *known)
            rows = count(work, frames, {"gate": points[2:4].tolist()}, ROAD_FPS, "--camera-info", camera)
            timed = [row for row in rows if row["speed_kmh"]]
            true = [3.6 * abs(LANES[int(ahead[row["direction"]] < 0)][1]) for row in timed]
            errors.append(np.abs(np.array([float(row["speed_kmh"]) for row in timed]) / true - 1).mean())
        print(
            f"  {height} m, {view}° of view, {bearing}° from the road: {len(timed)} speeds of {len(rows)} crossings, "
            f"mean error {errors[0]:.1%}, and {errors[1]:.1%} with a known length"
        )
        means.append(errors)
    print("rendered roads: mean speed error {:.1%}, and {:.1%} with a known length".format(*np.mean(means, 0)))


def street(work):
    photos = (frame.image for frame in open_frames(data("street/train/images")) if frame.image.shape[:2] == (375, 1242))
    camera = read_camera(calibrate(work, "street", save(work / "street", photos)))
    height, focal = camera.mounting.height, camera.fx
    print(
        f"street: height {height:.2f} m ({height / 1.65 - 1:+.0%}), focal length {focal:.0f} ({focal / 721.5 - 1:+.0%})"
    )


def halves(work):
    junction = [frame.image for frame in open_frames(data("videos/junction.mp4"))]
    parts = {
        "highway": ([data("highway/train"), data("highway/test")], "highway/train"),
        "junction": (
            [save(work / f"junction{k}", junction[126 * k : 126 * (k + 1)]) for k in (0, 1)],
            "videos/junction.mp4",
        ),
    }
    for name, (folders, clip) in parts.items():
        try:
            cameras = [calibrate(work, f"half{k}", folder, "--fps", FPS) for k, folder in enumerate(folders)]
        except click.ClickException as error:
            print(f"{name}: {error}")
            continue
        counted = [count(work, data(clip), lines_of(clip), FPS, "--camera-info", each) for each in cameras]
        speeds = np.array([[float(row["speed_kmh"] or "nan") for row in rows] for rows in counted])
        difference = np.nanmean(np.abs(speeds[0] - speeds[1]) / speeds.mean(0))
        print(f"{name}: speeds by the two halves' calibrations differ by {difference:.1%}")


def counts(work):
    for step in 1, 3:
        totals = np.zeros(3, int)
        for number, (clip, labels) in enumerate(CLIPS.items()):
            images = (frame.image for k, frame in enumerate(open_frames(data(clip))) if k % step == 0)
            rows = count(work, save(work / f"clip{number}-{step}", images), lines_of(clip), FPS / step)
            for line, label in labels.items():
                left = [float(row["time"]) * FPS for row in rows if row["line"] == line]
                counted = len(left)
                for frame in label["frames"]:
                    if left and abs((nearest := min(left, key=lambda each: abs(each - frame))) - frame) <= FPS / 2:
                        left.remove(nearest)
                totals += counted, len(label["frames"]), counted - len(left)
                print(f"  {clip}, {line}: {counted} of {len(label['frames'])}")
        print("counts at {} frames a second: {} of {}; {} within half a second of a label".format(FPS // step, *totals))


def memory(work):
    """An hour of stream time. One minute's scenes are found once, and are tracked, counted and written 60 times."""
    traffic = road(300, Mounting(height=6, pitch=0.3), view=0.9, bearing=0.3, size=(320, 240), fps=5)
    pipeline, tracker, sizes = Pipeline(Model.load(MODEL), min_height=20), Tracker(), []
    minute = [(each.frame, pipeline(each.frame.image)) for each in traffic]
    zones = Zones({"gate": np.array([(0, 150), (320, 150)])}, {"queue": np.array([(0, 90), (320, 90), (160, 240)])})

    def scenes():
        for k in range(60 * len(minute)):
            frame, scene = minute[k % len(minute)]
            if k % (10 * len(minute)) == len(minute) or k == 60 * len(minute) - 1:
                sizes.append(round(psutil.Process().memory_info().rss / 2**20, 1))
            yield replace(frame, stamp=1.7e9 + k / 5), tracker.update(scene, 1.7e9 + k / 5)

    counter = TrafficCounter(zones)
    with count_folder(work / "hour", zones, recording=None, facts={}) as folder:
        count_scenes(scenes(), counter, folder, plates=True, video=False)
    print(f"an hour, with {counter.totals['gate']} crossings: MB after each ten minutes {sizes}")


if __name__ == "__main__":
    for part in rendered, street, halves, counts, memory:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
