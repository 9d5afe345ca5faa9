"""What an installation needs of the package: a build that suits it, and declared imports."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import fastuml

PACKAGE = Path(fastuml.__file__).parent
DISTRIBUTIONS = {"sklearn": "scikit-learn", "distributed": "dask"}


def test_without_an_avx2_build_the_portable_one_is_chosen(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastuml")
    for module in (tmp_path / "fastuml/_kernels/avx2").glob("*"):
        if module.suffix in (".so", ".pyd"):
            module.unlink()
    command = [sys.executable, "-c", "from fastuml._kernels import rows; print(rows.__file__)"]
    environment = os.environ | {"FASTUML_KERNELS": "auto", "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert Path(result.stdout).parent.samefile(tmp_path / "fastuml/_kernels/portable")


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared():
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    extras = settings["project"]["optional-dependencies"]
    lines = settings["project"]["dependencies"] + extras["dask"] + extras["onnx"] + extras["plot"]
    declared = {re.match(r"[\w-]+", line)[0] for line in lines}
    names = {name for path in PACKAGE.rglob("*.py") for name in imported_names(path)}
    foreign = names - {"fastuml", *sys.stdlib_module_names}
    assert {DISTRIBUTIONS.get(name, name) for name in foreign} - declared == set()
