"""`ism bag`."""

from pathlib import Path

import click

from ism_perception.cli.options import EXISTING, OUTPUT, Number, class_option, overwrite_option


@click.command("bag")
@click.argument("dataset", type=EXISTING)
@click.option(
    "--out", required=True, type=OUTPUT, metavar="BAG", help="A rosbag2 folder, or one file if it ends in .mcap."
)
@click.option("--fps", type=Number(0.001, 10_000), default=10.0, metavar="N", help="Photos a second.")
@class_option
@overwrite_option
def command(dataset: Path, out: Path, fps: float, class_name: str | None, overwrite: bool) -> None:
    """Turn a data set into a bag with its ground truth.

    The bag plays as a camera on /image and /camera_info, and `ism evaluate` and the evaluator node read its truth.
    """
    from tqdm import tqdm

    from ism_perception.data.bags.truth import write_truth_bag
    from ism_perception.data.datasets import open_dataset

    with tqdm(open_dataset(dataset, class_name=class_name, split="test"), unit="photo", disable=None) as photos:
        count = write_truth_bag(out, photos, fps=fps, overwrite=overwrite, source=dataset)
    click.echo(f"Wrote {count} photos with their ground truth to {out}.")
