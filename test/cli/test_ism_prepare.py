from click.testing import CliRunner

from ism_perception.cli.main import main
from ism_perception.nn.backbone import Backbone


def test_it_downloads_nothing(monkeypatch):
    monkeypatch.delattr(Backbone, "_from_hub")
    assert "Ready" in CliRunner().invoke(main, ["prepare"]).output
