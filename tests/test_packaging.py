import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import flowkin
from orchestrator.cli import app
from orchestrator.cluster import PACKAGES

ROOT = Path(__file__).parent.parent


def test_a_wheel_holds_every_file_of_the_packages(tmp_path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE", "flowkin.py"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    assert wanted | {"flowkin.py"} <= set(zipfile.ZipFile(wheel).namelist())


def test_each_command_is_a_public_function():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands == set(flowkin.__all__) - {"InputError"}


def test_help_loads_no_heavy_library():
    script = "import sys, orchestrator.cli; print(*{'numpy', 'pandas', 'pyarrow', 'torch', 'ray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == ""
