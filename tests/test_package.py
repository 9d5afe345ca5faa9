import ast
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import lazy_loader
import pytest

import fastuml

PACKAGE = Path(fastuml.__file__).parent
EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_type_checkers_see_the_same_names():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text())
    names = {n.name for node in stub.body if isinstance(node, ast.ImportFrom) for n in node.names}
    assert names == set(dir(fastuml))
    assert all(getattr(fastuml, name) for name in fastuml.__all__)


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import fastuml", ["numpy"]),
        ("import fastuml.bounds", ["sklearn", "numba"]),
        (
            "from fastuml import *; MulticlassSGD().fit([[0], [1]], [0, 1])",
            ["numba", "tqdm", "matplotlib"],
        ),
    ],
)
def test_heavy_modules_load_only_when_needed(statement, unwanted):
    result = python(f"{statement}; import sys; print(*sys.modules)", check=True)
    assert not set(unwanted) & set(result.stdout.split())


def test_an_unbuilt_tree_says_how_to_build_it(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "fastuml", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    # Without site, an editable install cannot lend its kernels.
    code = f"import sys; sys.path.append({str(Path(lazy_loader.__file__).parents[1])!r})"
    command = [sys.executable, "-S", "-E", "-c", f"{code}; import fastuml"]
    result = subprocess.run(command, capture_output=True, cwd=tmp_path)
    assert b"pip install -e ." in result.stderr


def test_the_portable_build_can_be_forced(monkeypatch):
    monkeypatch.setenv("FASTUML_KERNELS", "portable")
    result = python("from fastuml._kernels import rows; print(rows.__file__)", check=True)
    assert Path(result.stdout).parent.name == "portable"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_examples_run(example, no_windows, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", [str(example)])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
