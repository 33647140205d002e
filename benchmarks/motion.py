"""A camera that teaches itself: annotate `highway/train`'s frames, train, and score single frames of `highway/test`.

    python benchmarks/motion.py

Reads ISM_DATA and prints JSON. Every command runs with its defaults, and no object is thrown out. The truth in
`highway/train/motion` only judges the masks, on the pixels that they do not mark as ignored.
"""

import contextlib
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
from options import data_option

from ism_perception.cli.main import main as ism
from ism_perception.data.datasets import open_dataset
from ism_perception.evaluation.matching import covered


def mask_figures(made: Path, truth: Path) -> dict[str, float]:
    true_frames, counts = {each.frame.name: each for each in open_dataset(truth)}, Counter[str]()
    for annotated in open_dataset(made):
        true = true_frames[annotated.frame.name]
        ours, theirs = (covered(each.objects, each.frame.image.shape[:2]) for each in (annotated, true))
        for ignore in (each.ignore for each in (annotated, true) if each.ignore is not None):
            ours[ignore] = theirs[ignore] = False
        counts.update(frames=1, objects=len(annotated.objects))
        counts.update(ours=int(ours.sum()), theirs=int(theirs.sum()), both=int((ours & theirs).sum()))
    return {
        "frames": counts["frames"],
        "objects": counts["objects"],
        "pixel_precision": round(counts["both"] / counts["ours"], 4),
        "pixel_recall": round(counts["both"] / counts["theirs"], 4),
    }


@click.command(help=__doc__)
@data_option
def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        made, model, report = (Path(scratch) / name for name in ("set", "highway.ism", "report"))
        for command in (
            ("annotate", "motion", data / "highway/train/images", "--out", made),
            ("train", made, "--name", "car", "--backgrounds", data / "backgrounds/train", "--out", model),
            ("evaluate", model, data / "highway/test", "--out", report),
        ):
            ism(list(map(str, command)), standalone_mode=False)
        rows = {
            "training_masks": mask_figures(made, data / "highway/train"),
            "test": json.loads((report / "figures.json").read_text()),
        }
    click.echo(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
