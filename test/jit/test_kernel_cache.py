import os
import subprocess
import sys

import pytest

HEAD = "from ism_perception.jit.kernels import kernel\n"
PROGRAM = f"""{HEAD}
@kernel
def double(value):
    return 2 * value

print(double(21), "loaded" if double.stats.cache_hits else "compiled")
"""

# Root writes to read-only folders unless it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("prepared_in", ["install", "home"])
def test_kernels_load_when_the_installation_and_the_home_are_read_only(tmp_path, prepared_in):
    install, home, scratch = folders = [tmp_path / name for name in ("install", "home", "tmp")]
    for folder in folders:
        folder.mkdir()
    (install / "program.py").write_text(PROGRAM)
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "TMPDIR": str(scratch), "NUMBA_CACHE_DIR": ""}

    def run():
        command = [*AS_A_USER, sys.executable, install / "program.py"]
        return subprocess.check_output(command, env=os.environ | places, text=True).split()

    if prepared_in == "home":
        install.chmod(0o555)
    assert run() == ["42", "compiled"]
    assert list((tmp_path / prepared_in).rglob("*.nbc"))
    for path in [install, home, *install.rglob("*"), *home.rglob("*")]:
        path.chmod(0o555)
    assert run() == ["42", "loaded"]
    assert not list(scratch.iterdir())


def test_a_kernel_is_compiled_again_when_a_file_that_it_uses_changes(tmp_path):
    def run(factor, sign):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        (tmp_path / "inner.py").write_text(
            f"{HEAD}from constants import FACTOR\nscale = kernel(lambda x: {sign}FACTOR * x)"
        )
        return subprocess.check_output([sys.executable, "-B", tmp_path / "outer.py"], text=True).strip()

    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import scale\nprint(kernel(lambda x: scale(x))(1))")
    assert [run(2, "+"), run(3, "+"), run(3, "-")] == ["2", "3", "-3"]
