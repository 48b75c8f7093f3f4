"""Fixtures that the tests share. Plain functions are in helpers.py."""

import signal

import numpy as np
import pytest

import pilum
from helpers import clustered


@pytest.fixture
def uri(tmp_path):
    """Where a dataset can be created."""
    return tmp_path / "dataset"


@pytest.fixture
def interruptible():
    """Makes SIGINT work here and in child processes, although a background job ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def vectors():
    return clustered(1000)


@pytest.fixture
def ds(uri, vectors):
    """`vectors` in four fragments with no index. `id` equals the row id; `tag` is t0 to t9."""
    ids = np.arange(len(vectors))
    data = {"id": ids, "tag": [f"t{i % 10}" for i in ids], "vector": vectors}
    return pilum.write_dataset(data, uri, max_rows_per_file=250)
