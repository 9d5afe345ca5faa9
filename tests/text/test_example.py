import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "classify_text.py"


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")


def test_a_folder_of_topics(no_windows, tmp_path, monkeypatch, capsys):
    for topic, word in [("cats", "purr"), ("dogs", "bark")]:
        (tmp_path / topic).mkdir()
        for number in range(6):
            (tmp_path / topic / f"{number}.txt").write_text(f"They {word} all day.")
    run(monkeypatch, tmp_path)
    output = capsys.readouterr().out
    assert "100.0%" in output
    assert "dogs: bark" in output


def test_an_unknown_source(monkeypatch):
    with pytest.raises(SystemExit, match="not a folder"):
        run(monkeypatch, "nowhere")
