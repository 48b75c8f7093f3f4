"""Keys in `storage_options` reach other processes, but no pickle that could be a file."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import pytest

import pilum
from helpers import clustered, run_python


@pytest.fixture
def remote(minio, monkeypatch, tmp_path):
    """A handle whose keys are the only credentials that this process or a child can find."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "missing"))
    options = minio.storage_options()
    return pilum.write_dataset(clustered(500), minio.new_uri(), storage_options=options)


@pytest.mark.parametrize(
    "name", ["access_key_id", "AWS_SECRET_ACCESS_KEY", "Session_Token", "token", "aws_token"]
)
def test_no_spelling_of_a_key_is_pickled(ds, name):
    handle = pilum.dataset(ds.uri, storage_options={name: "hunter2", "region": "eu-west-1"})
    pickles = [pickle.dumps(handle, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    pickles.append(cloudpickle.dumps(handle))
    for other in (handle.checkout_version(1), copy.deepcopy(handle), pickle.loads(pickles[0])):
        pickles.append(pickle.dumps({"handle": other, "method": other.count_rows}))
    assert all(b"hunter2" not in pickled and b"eu-west-1" in pickled for pickled in pickles)


def test_models_and_segments_hold_no_keys(remote, minio, tmp_path):
    segment = remote.create_index_uncommitted("vector", model=remote.train_index_model("vector"))
    segment.save(tmp_path / "segment", minio.storage_options())
    stored = pickle.dumps([remote, segment, segment.model]) + (tmp_path / "segment").read_bytes()
    assert minio.access_key.encode() not in stored
    assert minio.secret_key.encode() not in stored


def test_copies_in_the_same_process_keep_the_keys(remote):
    for other in (copy.copy(remote), copy.deepcopy(remote), pickle.loads(pickle.dumps(remote))):
        assert other.to_table().num_rows == 500


def test_another_process_uses_its_own_credentials_or_says_so(remote, minio, tmp_path, monkeypatch):
    (tmp_path / "handle").write_bytes(pickle.dumps(remote))
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).count_rows())"
    refused = run_python("-c", code, tmp_path / "handle")
    assert "PilumError" in refused.stderr
    assert "A pickled handle holds none" in refused.stderr
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio.secret_key)
    assert run_python("-c", code, tmp_path / "handle").stdout == "500\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_of_multiprocessing_get_the_keys(remote, method):
    context = multiprocessing.get_context(method)
    # The handle is an argument of the new process, and then goes through its queue.
    with ProcessPoolExecutor(1, context, pilum.Dataset.validate, (remote,)) as pool:
        assert pool.submit(remote.count_rows).result() == 500
        assert pool.submit(remote.checkout_version, 1).result().count_rows() == 500
        assert remote.create_index("vector", "IVF_FLAT", executor=pool).version == 2
