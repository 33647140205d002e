import json
from dataclasses import replace

from click.testing import CliRunner

from ism_perception.cli.main import main
from ism_perception.nn.backbone import Backbone


def info(*arguments):
    result = CliRunner().invoke(main, ["info", *map(str, arguments)], color=True)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_bundled_model_states_its_terms_without_its_backbone(monkeypatch):
    monkeypatch.delattr(Backbone, "fetched")
    assert "research and evaluation" in info("car").partition("Terms:")[2].lower()


def test_json_says_what_a_model_holds(model, model_path):
    record = json.loads(info(model_path, "--json"))
    assert record["parts"] == list(model.part_names[1:])
    assert record["further_channels"] == ["normals"]
    assert record["gives_distance"] is record["needs_only_this_file"] is True
    assert record["info"] == model.info


def test_odd_notes_in_a_model_are_printed_as_plain_text(model, tmp_path):
    notes = {
        "terms": "free\x1b[2J",
        "data": [{"by": "Zoë"}],
        "held_back": {"box_ap50": "high", "recall_x": 1, "found": 3},
    }
    replace(model, info=notes).save(tmp_path / "odd.ism")
    text = info(tmp_path / "odd.ism")
    assert "\x1b" not in text
    assert all(words in text for words in ("Terms: free", "by: Zoë", "Found  3"))
