"""The Python examples run, and print what they promise. `make check-install` runs the C++ one."""

import os
import re
from pathlib import Path

import huggingface_hub
import pytest

from helpers import run_python

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def need_model(monkeypatch):
    """Checks that a model is at hand, because the examples may download nothing here."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def need_model(repository, file):
        if not isinstance(huggingface_hub.try_to_load_from_cache(repository, file), str):
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"the embedding model {repository} is not downloaded; `make model` does that")

    return need_model


def test_semantic_search(need_model):
    need_model("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    result = run_python(EXAMPLES / "semantic_search.py", "erase the folder of 4471")
    assert result.returncode == 0, result.stderr
    found = {
        title: dict(line.split(maxsplit=1) for line in lines.splitlines())
        for title, lines in re.findall(r"(.+):\n((?:  .+\n)+)", result.stdout)
    }

    # The other tenant's notes fit the question best, so a search that leaked would return them.
    others = found.pop("For another tenant")
    assert set(others) == {"globex/cleanup", "globex/salaries", "globex/parking"}
    assert len(found) == 5
    assert all(note.startswith("acme/") for notes in found.values() for note in notes)

    words, meaning, both = (set(found[f"By {side}"]) for side in ("words", "meaning", "both"))
    assert "acme/outage" in (both & words) - meaning
    assert "acme/cleanup" in (both & meaning) - words

    upserted, deleted = found["After an upsert"], found["After a delete"]
    assert upserted["acme/cleanup"].startswith("Ask an administrator")
    assert set(upserted) == {"acme/cleanup", "acme/restore", "acme/outage"}
    assert set(upserted) - set(deleted) == {"acme/outage"}


def test_switch_model(need_model, tmp_path, monkeypatch):
    need_model("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    need_model("sentence-transformers/all-MiniLM-L12-v2", "model.safetensors")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    result = run_python(Path(__file__).with_name("watch_switch_model.py"), tmp_path, timeout=300)
    assert result.returncode == 0, result.stderr
    assert " 0 lack the new embedding" in result.stdout
    assert result.stdout.endswith("The log, the searches and the table agree.\n")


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
