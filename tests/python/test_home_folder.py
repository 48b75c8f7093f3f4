"""`~` in paths."""

import os
import pwd
from pathlib import Path

import numpy as np
import pytest

import pilum
from helpers import clustered
from pilum.cli import app


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, beside an empty working folder."""
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.mark.parametrize("path", [str, Path])
def test_a_tilde_is_the_home_folder_in_every_path(home, vectors, path):
    np.save(home / "x.npy", vectors)
    ds = pilum.write_dataset(path("~/x.npy"), path("~/ds"))
    pilum.write_dataset([path("~/*.npy")], path("~/ds"), mode="append")
    assert (ds.uri, pilum.dataset(path("~/ds")).count_rows()) == (str(home / "ds"), 2000)

    ds.train_index_model("vector").save(path("~/model"))
    model = pilum.load_model(path("~/model"))
    ds.create_index_uncommitted("vector", model=model).save(path("~/segment"))
    assert pilum.load_segment(path("~/segment")).num_rows == 1000
    assert sorted(os.listdir(home)) == ["ds", "model", "segment", "x.npy"]
    assert os.listdir() == []


def test_a_build_spills_to_a_scratch_folder_at_home(home):
    ds = pilum.write_dataset(clustered(40_000, 64), "~/ds")
    ds.create_index(
        "vector", "IVF_FLAT", num_partitions=32, memory_limit=8 << 20, scratch_dir="~/scratch"
    )
    assert (home / "scratch").is_dir()
    assert os.listdir() == []


def test_a_users_name_is_that_users_home_folder(home, vectors):
    user = pwd.getpwuid(os.getuid())
    from_home = os.path.relpath(home / "ds", os.path.realpath(user.pw_dir))
    pilum.write_dataset(vectors, home / "ds")
    assert pilum.dataset(f"~{user.pw_name}/{from_home}").count_rows() == 1000


@pytest.mark.parametrize("name", ["./~/ds", "~no-such-user/ds", "a/~/ds", "ds~"])
def test_any_other_tilde_is_part_of_a_name(home, vectors, name):
    pilum.write_dataset(vectors, name)
    assert (Path.cwd() / name / "manifests").is_dir()
    assert os.listdir(home) == []


def test_the_command_line_takes_a_tilde_that_the_shell_left(home, vectors):
    np.save(home / "x.npy", vectors)
    for command in (
        "import ~/x.npy ~/ds",
        "train ~/ds --output=~/model",
        "segment build ~/ds --model=~/model --output=~/part",
        "segment commit ~/ds ~/part",
        "search ~/ds --query=~/x.npy -k 1 --json",
        "info ~/ds --plot=~/health.png",
    ):
        assert app.run(command.split()) == 0, command
    assert sorted(path.name for path in home.glob("[!.]*")) == [
        "ds",
        "health.png",
        "model",
        "part",
        "x.npy",
    ]
    assert os.listdir() == []
