"""The wheel that `make wheel` or `make local-wheel` built, in an environment of its own."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx_models
import pytest
from conftest import ROOT

UV = Path(sys.executable).parent / "uv"


@pytest.fixture
def wheel():
    found = sorted((ROOT / "build/dist").glob("*.whl"))
    return found[-1] if found else pytest.skip("needs `make wheel`")


def test_one_small_wheel_serves_every_python(wheel):
    assert "-py3-none-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert sum(entry.file_size for entry in archive.infolist()) < 40e6
        assert "infermeter/py.typed" in archive.namelist()
        assert any(name.endswith("/include/infermeter/kernel.hpp") for name in archive.namelist())


def test_it_works_outside_the_checkout_and_pulls_in_runtimes_only_as_extras(wheel, tmp_path):
    home, empty = tmp_path / "env", tmp_path / "empty"
    empty.mkdir()
    clean = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}

    def call(*command):
        done = subprocess.run(
            command,
            cwd=empty,
            env=clean | {"UV_NATIVE_TLS": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    call(sys.executable, "-m", "venv", "--without-pip", home)
    pip = (sys.executable, "-m", "pip", "--python", home / "bin/python")
    call(*pip, "install", "--no-index", wheel)
    assert call(*pip, "freeze").count("\n") == 1
    assert "PyTorch is not installed" in call(home / "bin/infermeter", "doctor")
    call(UV, "pip", "install", "--python", home / "bin/python", f"{wheel}[onnx]")
    check = Path(__file__).with_name("check_install.py")
    model = onnx_models.dense(tmp_path / "m.onnx")
    assert str(home) in call(home / "bin/python", check, home / "bin/infermeter", model)
