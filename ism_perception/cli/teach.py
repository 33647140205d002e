"""`ism teach`."""

import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal

import click

from ism_perception.cli import options
from ism_perception.cli.train import any_angle_option, effort_option, size_option
from ism_perception.errors import InputError


@click.command("teach")
@click.argument("source", metavar="INPUT", type=options.EXISTING)
@click.option(
    "--out", required=True, type=options.OUTPUT, metavar="DATASET", help="The data set folder to start or continue."
)
@click.option(
    "--frames", type=click.IntRange(1, 1000), default=100, metavar="N", help="How many varied frames to pick."
)
@options.topic_option
@size_option
@effort_option
@any_angle_option
@options.seed_option
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=8765, metavar="N", help="The page's port; 0 takes a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def command(
    source: Path,
    out: Path,
    frames: int,
    topic: str | None,
    size: tuple[Literal["length", "width", "height"], float] | None,
    effort: float | None,
    any_angle: bool,
    seed: int,
    port: int,
    no_browser: bool,
) -> None:
    """Teach a model by clicking on objects, in a local web page.

    INPUT is a folder of photos, a video or a bag. Every action is saved into DATASET at once. Ctrl-C ends it.
    """
    from ism_perception.annotate import sam

    if not sam.installed():
        raise InputError(f"teaching by clicks needs SAM 2.1; {sam.INSTALL}")
    from ism_perception.annotate.teaching.encoder import Encoder
    from ism_perception.annotate.teaching.session import Session, add_input
    from ism_perception.annotate.teaching.store import Store
    from ism_perception.annotate.teaching.trainer import Trainer
    from ism_perception.data.sources import open_frames
    from ism_perception.web.app import HOST, create_app, listen, serve

    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if source.resolve() != out.resolve():
        open_frames(source, topic=topic)  # A wrong input leaves no folder behind.
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        store = stack.enter_context(closing(Store(out)))
        add_input(store, source, count=frames, topic=topic)
        session = Session(store, stack.enter_context(closing(Encoder())))
        trainer = Trainer(session, size=size, effort=effort, any_angle=any_angle, seed=seed)
        stack.callback(session.lock.acquire)  # An action that is being saved gets to finish.
        stack.callback(trainer.stop)
        server = serve(create_app(session, trainer), listener)
        address = f"http://{HOST}:{server.port}/"
        click.echo(f"Teaching on {len(store.frames)} frames at {address} (Ctrl-C ends it)")
        if sys.stdout.isatty() and not no_browser:
            threading.Thread(target=click.launch, args=(address,), daemon=True).start()
        server.serve_forever()
    click.echo(f"\nEverything is saved in {out}. The same command continues.")
