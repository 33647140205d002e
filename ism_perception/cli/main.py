"""The `ism` command: finds its subcommands, and turns failures into one line."""

import logging
import signal
import sys
from importlib import import_module
from typing import Any

import click
import cv2

from ism_perception.core.address import redact
from ism_perception.errors import InputError


class LazyGroup(click.Group):
    """A group whose subcommands are each the `command` of a module in this package, imported only when it is used."""

    def __init__(self, *args: Any, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.modules = modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.modules, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.modules:
            return import_module(f"{__package__}.{self.modules[cmd_name]}").command
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as `ism info car | head` should
        except InputError as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error
        except click.UsageError as error:
            # Click quotes a stray argument, which may be a stream's address.
            if redact(text := error.format_message()) == text:
                raise
            raise click.UsageError(redact(text), error.ctx) from None
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error


@click.group(
    "ism",
    cls=LazyGroup,
    modules={
        name: name
        for name in (
            "prepare",
            "teach",
            "check",
            "train",
            "info",
            "detect",
            "calibrate",
            "count",
            "evaluate",
            "describe",
            "bag",
        )
    },
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
def main() -> None:
    """Learn a kind of object from a few dozen photos, then find its parts, depth and outline with one camera."""
    logging.basicConfig(format="%(levelname)s: %(message)s")
    # Reading, computing and writing have a thread each, and OpenCV's own would only take time from them.
    cv2.setNumThreads(1)
    # Unwind on `kill` or a closed terminal as on Ctrl-C, so that temporary files are removed.
    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda number, _: sys.exit(128 + number))


main.add_command(
    LazyGroup(
        "annotate",
        modules={"depth": "annotate_depth", "motion": "annotate_motion"},
        help="Make annotations without drawing them.",
    )
)
