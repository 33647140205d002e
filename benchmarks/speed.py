"""Every speed figure, as a ratio to a peer that is timed in the same run. Prints Markdown.

PEER is YOLO11n-seg as an ONNX file for 640x480, and a "pass" is one run of it. ROWS choose among the groups below;
without any, all run but train-790. Run it on a quiet machine, after `. scripts/env.sh` and `ism prepare`.
"""

import platform
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
from options import data_option
from speed_commands import (
    classic_rows,
    describe_rows,
    detect_rows,
    large_train_rows,
    prepare_rows,
    traffic_rows,
    train_rows,
    with_gain,
)
from speed_features import stream_rows, table_rows, teach_rows
from speed_peer import Bench, Peer, Result, street_camera
from speed_pipeline import frame_rows, object_rows, size_rows


def node_rows(bench: Bench, cameras: int = 1) -> Iterator[Result]:
    import node  # Only these rows need ROS.

    work = partial(node.measure, bench.model, bench.frames(), street_camera(), cameras=cameras)
    peer, figures = Peer(bench.peer).around(work)
    dropped = f"{figures['frames_dropped']:.0f} of {figures['frames_sent']:.0f} dropped"
    latency = Result(
        work=f"Node, {cameras} x 640x480 at 30 Hz: median latency",
        seconds=figures["latency_median_ms"] / 1000,
        peer=peer,
        figure=f"{dropped}, {figures['answers_a_second']:.1f} answers a second",
        megabytes=figures["memory_mb"],
        objects=figures["objects_a_frame"],
    )
    if cameras > 1:
        yield replace(latency, figure=f"{latency.figure}; the least served camera gets {figures['fairness']:.0%}")
        return
    holds = not figures["frames_dropped"] and latency.passes <= 0.6 and figures["memory_mb"] <= 600
    yield replace(latency, target="none dropped, ≤ 0.6 pass, ≤ 600 MB", holds=holds)
    start = Result(work="Node, start to first result", seconds=figures["start_up_ms"] / 1000, peer=peer)
    yield replace(start, target="≤ 60 passes", holds=start.passes <= 60)
    cores = f"{figures['busy_cores']:.2f} cores busy, {figures['idle_cores']:.3f} idle"
    yield Result(work="Node, CPU time a frame", seconds=figures["cpu_ms_a_frame"] / 1000, peer=peer, figure=cores)


def node_thread_rows(bench: Bench) -> Iterator[Result]:
    """Frames that come faster than two threads can answer."""
    import node

    frames, rates = bench.frames((1920, 1080), step=3), []
    for threads in 1, 2:
        work = partial(node.measure, bench.model, frames, street_camera((1920, 1080)), threads=threads, seconds=6)
        peer, figures = Peer(bench.peer).around(work)
        rates.append(figures["answers_a_second"])
        yield with_gain(
            Result(work=f"Node, 1920x1080, a frame with threads:={threads}", seconds=1 / rates[-1], peer=peer), rates
        )


GROUPS = {
    "frame": frame_rows,
    "threads": partial(frame_rows, threads=2),
    "objects": object_rows,
    "sizes": size_rows,
    "node": node_rows,
    "cameras": partial(node_rows, cameras=4),
    "node-threads": node_thread_rows,
    "detect": detect_rows,
    "traffic": traffic_rows,
    "stream": stream_rows,
    "table": table_rows,
    "teach": teach_rows,
    "prepare": prepare_rows,
    "describe": describe_rows,
    "train": train_rows,
    "classic": classic_rows,
    "train-790": large_train_rows,
}


def _line(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


def _heading(*cells: str) -> None:
    click.echo()
    _line(*cells)
    _line(*["---"] * len(cells))


def _number(value: float | None, decimals: int) -> str:
    return "" if value is None else f"{value:,.{0 if value >= 100 else decimals}f}"


@click.command(help=__doc__)
@click.argument("peer", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.argument("rows", type=click.Choice(list(GROUPS)), nargs=-1)
@click.option("--model", default="car", show_default=True, help="A model of cars.")
@click.option("--models", type=click.Path(resolve_path=True, path_type=Path), help="The folder MODELS of accuracy.py.")
@data_option
def main(peer: Path, rows: tuple[str, ...], model: str, models: Path | None, data: Path) -> None:
    processor = [*re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()), platform.machine()][0]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "numba", "numpy"))
    click.echo(f"{processor}; Python {platform.python_version()}, {libraries}.")
    _heading("Work", "Passes", "Figure", "Target", "Holds", "ms", "Peer ms", "Objects", "Peak MB")
    staged = []
    with tempfile.TemporaryDirectory() as scratch:
        model = str(Path(model).resolve()) if Path(model).is_file() else model
        bench = Bench(peer=peer, model=model, data=data, models=models or Path(scratch), scratch=Path(scratch))
        for name in dict.fromkeys(rows) or [name for name in GROUPS if name != "train-790"]:
            for row in GROUPS[name](bench):
                holds = "" if row.holds is None else "yes" if row.holds else "**no**"
                numbers = (_number(n, 1) for n in (1000 * row.seconds, 1000 * row.peer, row.objects, row.megabytes))
                _line(row.work, _number(row.passes, 3), row.figure, row.target, holds, *numbers)
                staged += [row] if row.stages else []
    if staged:
        stages = list(dict.fromkeys(stage for timings in staged for stage in timings.stages))
        _heading("Passes by stage", *stages)
        for row in staged:
            _line(row.work, *(_number(row.stages.get(stage, 0) / row.peer, 3) for stage in stages))


if __name__ == "__main__":
    main()
