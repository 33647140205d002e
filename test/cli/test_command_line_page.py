"""The docs say what the commands do."""

import re
from pathlib import Path

import click
import pytest

from ism_perception.cli.main import main
from ism_perception.evaluation.glossary import ENTRIES

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "command-line.md").read_text(encoding="utf-8")
PAGES = "\n## \n".join(path.read_text(encoding="utf-8") for path in sorted(DOCS.glob("*.md")))
SECTIONS = dict(re.findall(r"^## ism (\w+)\n(.*?)(?=^## |\Z)", PAGES, re.MULTILINE | re.DOTALL))


def test_every_command_is_listed():
    assert set(re.findall(r"^\| `ism (\w+)", PAGE, re.MULTILINE)) == set(main.list_commands(None))


@pytest.mark.parametrize("name", SECTIONS)
def test_usage_options_and_examples_are_the_commands_own(name):
    command = main.get_command(None, name)
    usage, *examples = re.findall(rf"^ism {name} (.*)", SECTIONS[name], re.MULTILINE)
    assert usage == " ".join(command.collect_usage_pieces(click.Context(command)))
    for example in examples:
        command.make_context(name, example.split())

    def default(option):
        return (
            "required" if option.required else str(option.default) if type(option.default) in (int, float, str) else ""
        )

    options = [
        (param.opts[0], default(param), param.help) for param in command.params if isinstance(param, click.Option)
    ]
    assert re.findall(r"^\| `(--[\w-]+)[^`]*` \| (\S*) \| (.*) \|$", SECTIONS[name], re.MULTILINE) == options


def test_every_figure_is_defined_as_in_the_report():
    rows = re.findall(r"^\| `([a-z0-9_]+)` \| (.*) \|$", SECTIONS["evaluate"], re.MULTILINE)
    assert rows[:-1] == [(key, entry.meaning) for key, entry in ENTRIES.items()]
