"""Past a limit the refusal is typed, and no number in a call or a header decides an allocation."""

import json
import struct

import pytest

from helpers import run_python

# Runs one call after another, and prints each one's error and how far it raised the peak of the
# address space, which counts memory that is reserved but never touched.
MEASURE = """
import json, re, sys, numpy as np, pyarrow as pa, pilum

def peak():
    return int(re.search(r"VmPeak:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10

folder, q = sys.argv[1], np.ones(8, np.float32)
vectors = np.random.default_rng(0).random((300, 8), np.float32)
ds = pilum.write_dataset({"id": np.arange(300), "vector": vectors}, f"{folder}/ds")
ds.create_index("vector", "IVF_HNSW_SQ", num_threads=1).search(q, filter="id > 1", num_threads=1)

def write(data, **options):
    return pilum.write_dataset(data, f"{folder}/new", **options)

def build(*arguments, **options):
    return ds.create_index("vector", *arguments, replace=True, num_threads=1, **options)

def search(**options):
    return ds.search(q, num_threads=1, **options)

for call in sys.argv[2:]:
    before, error = peak(), None
    try:
        eval(call)
    except pilum.InvalidInput as raised:
        error = str(raised)
    print(json.dumps([error, peak() - before]), flush=True)
"""

NPY = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000, 8)}"
FILES = {
    "rows.npy": b"\x93NUMPY\x01\x00" + struct.pack("<H", len(NPY)) + NPY + bytes(32),
    "header.npy": b"\x93NUMPY\x02\x00\xff\xff\xff\x7f",
    "wide.fvecs": struct.pack("<if", 2**30, 0),
    "long.fbin": struct.pack("<IIf", 2**31, 1, 0),
}
# A call and a part of its error, or None if it must succeed.
CALLS = {
    "write([], schema=pa.schema({'v': pa.list_(pa.float32(), 2**30)}))": "65536",
    "write(np.empty((0, 2**30), np.float32))": "65536",
    "search(k=2**31)": "k must be 1 to 2147483647",
    "search(k=2**31 - 1)": None,
    "search(k=2**31 - 1, use_index=False)": None,
    "search(k=2**31 - 1, nprobes=2**31 - 1, refine_factor=2**31 - 1, ef=2**31 - 1)": None,
    "search(nprobes=2**62, refine_factor=2**62, ef=2**62)": None,
    "ds.to_table(limit=2**62, offset=1)": None,
    "list(ds.to_batches(batch_size=2**40))": None,
    "ds.take_rows([2**37])": "137438953472",
    "ds.count_rows('(' * 100_000 + 'id = 1' + ')' * 100_000)": "256",
    "ds.count_rows('NOT ' * 100_000 + 'id = 1')": "256",
    "ds.count_rows('id = 1e999999999')": None,
    "ds.count_rows('id = 1'.ljust(2**24 + 1))": "16777216",
    "build(num_partitions=2**22 + 1)": "num_partitions must be 1 to 4194304",
    "build(num_partitions=2**22)": None,
    "build('IVF_HNSW_SQ', m=2**30)": "m must be",
    "build('IVF_HNSW_SQ', ef_construction=2**31 - 1)": None,
    "build('IVF_PQ', num_sub_vectors=2**30)": "num_sub_vectors",
    "build('IVF_RVQ', num_sub_vectors=2**30)": "num_sub_vectors",
    "build('IVF_RQ', num_bits=2**30)": "num_bits",
} | {f"write(f'{{folder}}/{name}')": name for name in FILES}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, content in FILES.items():
        (folder / name).write_bytes(content)
    result = run_python("-c", MEASURE, folder, *CALLS)
    assert result.returncode == 0, result.stderr
    return dict(zip(CALLS, map(json.loads, result.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("call", CALLS)
def test_a_huge_number_costs_little_memory(outcomes, call):
    error, growth = outcomes[call]
    assert error is None if CALLS[call] is None else CALLS[call] in error
    # Room for a thread's stack and arena. Each number would take gigabytes if it were believed.
    assert growth < 256 << 20
