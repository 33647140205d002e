import subprocess
import sys

from click.testing import CliRunner

from ism_perception.cli.main import main


def test_afterwards_the_bundled_model_needs_no_download():
    assert "Ready" in CliRunner().invoke(main, ["prepare"]).output
    load = "from ism_perception import Model; Model.load('car', download=False)"
    assert subprocess.run([sys.executable, "-c", load]).returncode == 0


def test_a_folder_without_the_weights_is_named(tmp_path):
    result = CliRunner().invoke(main, ["prepare", "--backbone", str(tmp_path)])
    assert result.exit_code == 1
    assert str(tmp_path) in result.output.splitlines()[-1]
