"""The Python examples run, and print what they promise. `make check-install` runs the C++ one."""

from pathlib import Path

import pytest

from helpers import run_python

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_semantic_search(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = run_python(EXAMPLES / "semantic_search.py", "erase a folder and everything in it")
    if "LocalEntryNotFoundError" in result.stderr:
        pytest.skip("the embedding model is not downloaded; `make model` does that")
    assert result.returncode == 0, result.stderr
    everywhere, in_os = result.stdout.split("In the os module:")
    assert "shutil.rmtree" in everywhere
    assert in_os.count("  os.") == 3


def test_step_by_step():
    result = run_python(EXAMPLES / "step_by_step.py")
    assert result.returncode == 0, result.stderr
    in_steps, at_once = (line.split(": ")[1] for line in result.stdout.splitlines())
    assert in_steps == at_once
    assert in_steps.startswith("40000 rows")


def test_drifting_stream():
    result = run_python(EXAMPLES / "drifting_stream.py")
    assert result.returncode == 0, result.stderr
    reports, costs = result.stdout.split("\n\n")
    actions = [line.split(":")[0] for line in reports.splitlines()]
    assert actions == ["append", "rebalance", "rebalance", "retrain"]
    appended, maintained, fresh = (int(line.split(": ")[1]) for line in costs.splitlines()[1:])
    assert maintained < 1.3 * fresh < appended / 2  # one probe more is about a tenth
