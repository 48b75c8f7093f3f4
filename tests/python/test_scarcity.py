"""A full disk, and limits on address space and threads."""

import os
import subprocess
import sys

import pytest

import pilum
from helpers import child_environment, clustered, run_python

FULL_DISK = """
import errno, os, sys
from datetime import timedelta
import pilum
from helpers import clustered

os.chdir(sys.argv[1])
pilum.write_dataset(clustered(10_000), "ds")
ds = pilum.write_dataset(clustered(10), "ds", mode="overwrite")
try:
    with open("filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
except OSError as error:
    assert error.errno == errno.ENOSPC
assert os.statvfs(".").f_bavail == 0
report = ds.cleanup_old_versions(timedelta(0))
assert (report["old_versions"], report["files_removed"]) == (1, 1), report
ds.insert(clustered(5000))
ds.validate()
assert [version["version"] for version in ds.versions()] == [2, 3]
"""


def run_with_mount(mount, *command):
    """Runs `command` where only it sees the file system that the shell command `mount` adds."""
    user = [] if os.getuid() == 0 else ["--map-root-user"]
    words = ["unshare", *user, "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh", *command]
    return subprocess.run(words, env=child_environment(), capture_output=True, text=True)


def test_cleanup_frees_a_full_disk(tmp_path):
    mount = f"mount -t tmpfs -o size=2m tmpfs '{tmp_path}'"
    if run_with_mount(mount, "true").returncode != 0:
        pytest.skip("`unshare` cannot mount a file system here")
    result = run_with_mount(mount, sys.executable, "-c", FULL_DISK, tmp_path)
    assert result.returncode == 0, result.stderr


# Each limit is tried in a forked child, which prints how each call ended.
LIMITED = """
import os, resource, sys
import numpy as np, pilum

ds = pilum.dataset(sys.argv[1])
queries = np.ones((400, 32), np.float32)
calls = [
    lambda: ds.searcher(use_index=False, num_threads=200).search(queries),
    lambda: ds.create_index("vector", replace=True, num_threads=200),
    lambda: ds.searcher(num_threads=200).search(queries),
]
limits = {"v": (resource.RLIMIT_AS, "VmSize:"), "d": (resource.RLIMIT_DATA, "VmData:")}
kind, used = limits[sys.argv[2]]
for spare_mib in sys.argv[3:]:
    if os.fork() == 0:
        words = open("/proc/self/status").read().split()
        limit = (int(words[words.index(used) + 1]) << 10) + (int(spare_mib) << 20)
        resource.setrlimit(kind, (limit, limit))
        for call in calls:
            try:
                call()
                print("done", end=" ")
            except pilum.PilumError:
                print("refused", end=" ")
        sys.exit()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.parametrize("limit", ["v", "d"])
def test_many_threads_under_ulimit_are_fewer_or_a_typed_error(uri, limit):
    pilum.write_dataset(clustered(30_000, 32), uri)
    result = run_python("-c", LIMITED, uri, limit, 2, 8, 30, 100, 300, 600, 1500)
    outcomes = result.stdout.splitlines()
    assert [outcome.split()[-1] for outcome in outcomes] == ["0"] * 7, result.stderr
    assert outcomes[3:] == ["done done done 0"] * 4
    pilum.dataset(uri).validate()


NO_MEMORY = """
import resource, sys, numpy as np, pilum
ds = pilum.dataset(sys.argv[1])
queries = np.ones((200_000, 16), np.float32)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
try:
    ds.search(queries, k=1000, num_threads=200)
except pilum.PilumError as error:
    print(error)
print(len(ds.search(queries[0])))
"""


def test_a_lack_of_memory_is_a_typed_error_that_the_handle_survives(ds):
    result = run_python("-c", NO_MEMORY, ds.uri)
    assert result.stdout.splitlines() == ["out of memory", "10"], result.stderr


NO_THREADS = """
import os, resource, sys, numpy as np, pilum
ds = pilum.dataset(sys.argv[1])
queries = np.random.default_rng(0).normal(size=(400, 16))
expected = ds.searcher(num_threads=1).search(queries)[1]
if os.getuid() == 0:
    os.setuid(65534)  # root has no such limit
resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))
threads = len(os.listdir("/proc/self/task"))
assert (ds.searcher(num_threads=200).search(queries)[1] == expected).all()
assert len(os.listdir("/proc/self/task")) <= threads
"""


def test_the_caller_does_the_work_if_no_thread_can_start(ds):
    result = run_python("-c", NO_THREADS, ds.uri)
    assert result.returncode == 0, result.stderr
