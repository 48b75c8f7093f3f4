"""Binary files, folders and patterns. Text files are in test_import_text.py."""

import struct

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pilum

MATRIX = np.arange(120, dtype=np.float32).reshape(20, 6)
TABLE = pa.table({"id": range(20), "vector": pa.array(list(MATRIX), pa.list_(pa.float32(), 6))})


@pytest.fixture
def load(uri):
    return lambda path, **options: pilum.write_dataset(path, uri, **options).to_table()


def matrix_of(column):
    return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1)


def write_ipc(path, new_writer):
    with new_writer(path, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=7)


def write_vecs(path, matrix):
    prefix = np.full((len(matrix), 1), matrix.shape[1], "<i4").view(np.uint8)
    np.hstack([prefix, matrix.view(np.uint8)]).tofile(path)


def write_bin(path, matrix):
    path.write_bytes(struct.pack("<II", *matrix.shape) + matrix.tobytes())


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


WRITERS = {
    "parquet": lambda path: pq.write_table(TABLE, path, row_group_size=7),
    "arrow": lambda path: write_ipc(path, pa.ipc.new_file),
    "arrows": lambda path: write_ipc(path, pa.ipc.new_stream),
    "npy": lambda path: np.save(path, MATRIX),
    "fvecs": lambda path: write_vecs(path, MATRIX),
    "bvecs": lambda path: write_vecs(path, MATRIX.astype(np.uint8)),
    "ivecs": lambda path: write_vecs(path, MATRIX.astype(np.int32)),
    "fbin": lambda path: write_bin(path, MATRIX),
    "u8bin": lambda path: write_bin(path, MATRIX.astype(np.uint8)),
    "i8bin": lambda path: write_bin(path, MATRIX.astype(np.int8)),
    "h5": lambda path: write_hdf5(path, train=MATRIX, test=MATRIX[:3]),
}
VALUE_TYPES = {"bvecs": pa.uint8(), "u8bin": pa.uint8(), "i8bin": pa.int8()}


@pytest.mark.parametrize("extension", WRITERS)
def test_each_format(tmp_path, load, extension):
    WRITERS[extension](tmp_path / f"a.{extension}")
    path = (tmp_path / f"a.{extension}").rename(tmp_path / f"A.{extension.upper()}")
    column = load(path)["vector"]
    assert column.type == pa.list_(VALUE_TYPES.get(extension, pa.float32()), 6)
    assert column.to_pylist() == MATRIX.tolist()


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("size", [0, 3, -13])
def test_a_truncated_file_is_refused_and_changes_nothing(tmp_path, uri, extension, size):
    path = tmp_path / f"cut.{extension}"
    WRITERS[extension](path)
    ds = pilum.write_dataset(path, uri)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(pilum.InvalidInput, match=f"cut.{extension}"):
        ds.insert(path)
    assert pilum.dataset(uri).count_rows() == 20


@pytest.mark.parametrize("dtype", ["<f2", ">f4", ">f8", "i1", ">i2", "<i8", ">u4"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(120,), (20, 6), (5, 4, 6)])
def test_npy_layouts(tmp_path, load, dtype, order, shape):
    array = MATRIX.reshape(shape).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    assert load(tmp_path / "a.npy")["vector"].to_pylist() == np.atleast_2d(array).tolist()


@pytest.mark.parametrize("kind", ["fortran.npy", "plain.npy", "a.fvecs"])
def test_files_of_several_batches(tmp_path, load, kind):
    rows = 70_000 if kind == "fortran.npy" else 10_000
    matrix = np.arange(rows * 128, dtype=np.float32).reshape(rows, 128)
    if kind == "a.fvecs":
        write_vecs(tmp_path / kind, matrix)
    else:
        np.save(tmp_path / kind, np.asfortranarray(matrix) if kind == "fortran.npy" else matrix)
    np.testing.assert_array_equal(matrix_of(load(tmp_path / kind)["vector"]), matrix)


def npy(header, payload=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + payload


def npy_of(shape, descr="'<f4'", payload=bytes(8)):
    return npy(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}", payload)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", npy_of((2**62, 2)), "truncated"),
        ("a.npy", npy_of((2**70, 2)), "shape has the size"),
        ("a.npy", npy_of((-1, 2)), "shape has the size"),
        ("a.npy", npy_of((1, 2**40)), "dimension 1099511627776"),
        ("a.npy", npy_of((1, 2**62, 2)), "vectors a row"),
        ("a.npy", npy_of((5, 0)), "dimension 0"),
        ("a.npy", npy_of(()), "0 axes"),
        ("a.npy", npy_of((1, 1)), "4 bytes after"),
        ("a.npy", npy_of((1, 1), "'|O'"), "pickled"),
        ("a.npy", npy_of((1, 1), "'<c8'"), "dtype 'c8'"),
        ("a.npy", npy_of((1,), "[('a', '<f8')]"), "records"),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "header claims"),
        ("a.fvecs", struct.pack("<if", 2**31 - 1, 0), "dimension 2147483647"),
        ("a.fvecs", struct.pack("<ifif", 1, 0, 2, 0), "row 1 has dimension 2"),
        ("a.fbin", struct.pack("<IIf", 2**32 - 1, 1, 0), "truncated"),
        ("a.parquet", b"PAR1\xff\xff\xff\x7fPAR1", "Parquet"),
        ("a.xlsx", b"PK", "extension '.xlsx' is unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, load, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(pilum.InvalidInput, match=f"{name}: .*{message}"):
        load(tmp_path / name)


@pytest.mark.parametrize("name", ["missing.npy", "missing.h5", "missing*.npy", "missing"])
def test_a_missing_file(tmp_path, load, name):
    with pytest.raises(pilum.NotFound, match="missing"):
        load(tmp_path / name)


def test_format_and_vector_column_options(tmp_path, uri):
    write_vecs(tmp_path / "a.dat", MATRIX)
    ds = pilum.write_dataset(tmp_path / "a.dat", uri, format="fvecs", vector_column="sift")
    ds.insert(tmp_path / "a.dat", format="fvecs")
    assert ds.to_table().to_pydict() == {"sift": MATRIX.tolist() * 2}


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet", "**/*.parquet", "**/*", "year=*"])
def test_folder_names_become_columns(tmp_path, load, pattern):
    root = tmp_path / "run=1"
    folders = ["year=9/shop=007", "year=10/shop=12", "year=10/shop=__HIVE_DEFAULT_PARTITION__"]
    for i, folder in enumerate([*folders, "year=11/shop=a%20b"]):
        (root / folder).mkdir(parents=True)
        pq.write_table(TABLE.slice(i, 1), root / folder / "part.parquet")
    (root / "_SUCCESS").touch()
    (root / "year=9" / ".part.parquet.crc").touch()
    assert load(root / pattern).drop_columns("vector").to_pydict() == {
        "id": [0, 1, 2, 3],
        "year": [9, 10, 10, 11],
        "shop": ["007", "12", None, "a b"],
    }


def test_later_files_convert_to_the_first(tmp_path, load):
    folder = tmp_path / "in"
    folder.mkdir()
    pq.write_table(TABLE.slice(0, 1), folder / "part-2.parquet")
    other = pa.table({"vector": [MATRIX[1].tolist()], "id": pa.array([1], pa.int8())})
    pq.write_table(other, folder / "part-10.parquet")
    (folder / "README.md").write_text("notes")
    assert load(folder) == TABLE.slice(0, 2)
    pq.write_table(pa.table({"vector": [[1.0]]}), folder / "part-11.parquet")
    with pytest.raises(pilum.InvalidInput, match="part-11.parquet: column 'vector', row 0"):
        load(folder, mode="overwrite")
    np.save(folder / "a.npy", MATRIX)
    with pytest.raises(pilum.InvalidInput, match="both npy and parquet"):
        load(folder, mode="overwrite")


def test_hdf5_arrays_of_one_length_are_a_table(tmp_path, load):
    names = [f"é{i}" for i in range(20)]
    write_hdf5(tmp_path / "a.h5", emb=MATRIX.astype(">f4"), id=np.arange(20), name=names, scale=1.0)
    expected = {"emb": MATRIX.tolist(), "id": list(range(20)), "name": names}
    assert load(tmp_path / "a.h5").to_pydict() == expected


def test_a_path_leads_into_an_hdf5_file(tmp_path, load):
    write_hdf5(tmp_path / "a.h5", base=MATRIX, queries=MATRIX[:3])
    with pytest.raises(pilum.InvalidInput, match=r"base \(20, 6\), queries \(3, 6\)"):
        load(tmp_path / "a.h5")
    with pytest.raises(pilum.NotFound, match="no 'other'"):
        load(tmp_path / "a.h5/other")
    assert load(tmp_path / "a.h5/queries").to_pydict() == {"vector": MATRIX[:3].tolist()}
