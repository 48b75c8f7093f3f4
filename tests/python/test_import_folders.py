"""Several files at once: folders, patterns, shards, labels and buckets."""

import json
import lzma

import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import pilum

MATRIX = np.arange(120, dtype=np.float32).reshape(20, 6)
TABLE = pa.table({"id": range(20), "vector": pa.array(list(MATRIX), pa.list_(pa.float32(), 6))})


@pytest.fixture
def folder(tmp_path):
    """Makes a folder of text, tables (as Parquet or Arrow) and arrays, by their names."""

    def make(files):
        for name, content in files.items():
            path = tmp_path / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, np.ndarray):
                np.save(path, content)
            elif path.suffix == ".arrow":
                with pa.ipc.new_stream(path, content.schema) as writer:
                    writer.write(content)
            elif isinstance(content, pa.Table):
                pq.write_table(content, path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "in"

    return make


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


def test_a_fault_in_a_later_file_is_named(tmp_path, load):
    folder = tmp_path / "in"
    folder.mkdir()
    pq.write_table(TABLE.slice(0, 1), folder / "part-2.parquet")
    other = pa.table({"vector": [MATRIX[1].tolist()], "id": pa.array([1], pa.int8())})
    pq.write_table(other, folder / "part-10.parquet")
    (folder / "README.md").write_text("notes")
    assert load(folder) == TABLE.slice(0, 2)
    pq.write_table(pa.table({"vector": [[1.0]]}), folder / "part-11.parquet")
    with pytest.raises(pilum.InvalidInput, match="part-11.parquet: column 'vector', row 0"):
        load(folder)
    assert load(folder, on_bad_vectors="drop").num_rows == 2
    np.save(folder / "a.npy", MATRIX)
    with pytest.raises(pilum.InvalidInput, match="both npy and parquet"):
        load(folder)


def test_each_data_file_is_read_or_named_in_a_refusal(folder, load):
    text = "id,vector\n1,[0.5 1]\n"
    root = folder(
        {
            "a.csv": text,
            "b.txt": text,
            "c.tsv": text.replace(",", "\t"),
            "README.txt": "x",
            "d.csv": "",
        }
    )
    assert load(root).num_rows == 3
    for name, message in [("c.csv.xz", "unpack it"), ("d.orc", "unknown"), ("data", "unknown")]:
        folder({name: lzma.compress(text.encode())})
        with pytest.raises(pilum.InvalidInput, match=f"{name}: .*{message}"):
            load(root)
        (root / name).unlink()
    (root / "e.csv").symlink_to("not fetched")
    with pytest.raises(pilum.NotFound, match="e.csv"):
        load(root)
    folder({"f.parquet": TABLE})
    (root / "e.csv").unlink()
    assert load(root, format="parquet") == TABLE


@pytest.mark.parametrize(
    ("mark", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_the_files_of_a_table_format_are_refused(folder, load, mark, name):
    root = folder({mark: "{}", "data/y=1/a.parquet": TABLE, "data/y=1/b.parquet": TABLE})
    files = sorted(root.glob("data/*/*"))
    for data in (root, root.parent, root / "**/*.parquet", root / "data/y=1", files):
        with pytest.raises(pilum.InvalidInput, match=f"this is a {name}"):
            load(data, format="parquet")
    assert load(files[0]) == TABLE
    np.save(root.parent / "beside.npy", MATRIX)
    assert load(root.parent / "**/*.npy").num_rows == 20


def test_other_datasets_are_refused_as_folders(tmp_path, load):
    lance.write_dataset(TABLE, tmp_path / "a")
    pilum.write_dataset(TABLE, tmp_path / "b").delete("id = 1")
    for path, name in [("a", "Lance"), ("b", "Pilum"), ("b/data", "Pilum")]:
        with pytest.raises(pilum.InvalidInput, match=f"this is a {name} dataset"):
            load(tmp_path / path)


def saved_by_hugging_face(prefix):
    state = {"_data_files": [{"filename": "data-1.arrow"}, {"filename": "data-0.arrow"}]}
    files = {"data-1.arrow": TABLE[:5], "data-0.arrow": TABLE[5:], "cache-9f.arrow": TABLE}
    files |= {"state.json": json.dumps(state, indent=2), "dataset_info.json": "{}"}
    return {prefix + name: content for name, content in files.items()}


def test_hugging_faces_folders(folder, load):
    root = folder(saved_by_hugging_face("train/") | saved_by_hugging_face("test/"))
    assert load(root / "train") == load(root / "train", format="arrow") == TABLE
    assert load(root / "train/*.arrow").num_rows == 20
    folder({"dataset_dict.json": '{"splits": ["train", "test"]}'})
    assert load(root)["split"].to_pylist() == ["train"] * 20 + ["test"] * 20
    (root / "train/data-0.arrow").unlink()
    with pytest.raises(pilum.NotFound, match="data-0.arrow"):
        load(root)


SHARDS = [
    [{"id": 1, "note": None, "tags": [], "n": 1, "meta": {"a": 1}, "vector": None}],
    [{"id": 2, "note": None, "tags": [], "n": 2, "meta": None, "vector": [1, 2]}],
    [
        {
            "id": 3,
            "note": "x",
            "tags": ["a"],
            "n": 0.5,
            "meta": {"b": "c"},
            "vector": [0.5, 1],
            "z": 1,
        }
    ],
]


@pytest.mark.parametrize("extension", ["parquet", "jsonl"])
def test_types_are_those_of_all_files_together(folder, load, extension):
    def content(rows):
        return pa.Table.from_pylist(rows) if extension == "parquet" else json.dumps(rows[0])

    table = load(folder({f"{i}.{extension}": content(rows) for i, rows in enumerate(SHARDS)}))
    assert table.to_pydict() == {
        "id": [1, 2, 3],
        "note": [None, None, "x"],
        "tags": [[], [], ["a"]],
        "n": [1, 2, 0.5],
        "meta": [{"a": 1, "b": None}, None, {"a": None, "b": "c"}],
        "vector": [None, [1, 2], [0.5, 1]],
        "z": [None, None, 1],
    }
    assert table["vector"].type.list_size == 2


def test_csv_shards_are_typed_as_one_file_is(folder, load, load_text):
    header = "id,n,note,day,vector\n"
    rows = ["", "12,1,NA,2024-03-14,\n", "007,0.5,x,2024-03-14 08:00,[0.5 1]\n", "13,2,,,[1 2]\n"]
    root = folder({f"{i}.csv": header + row for i, row in enumerate(rows)})
    assert load(root) == load_text(header + "".join(rows))


def test_files_that_disagree_are_refused(folder, load):
    root = folder({"a.parquet": TABLE, "b.parquet": TABLE.rename_columns(["id", "emb"])})
    with pytest.raises(pilum.InvalidInput, match="b.parquet: .*'emb' .* lacks their 'vector'"):
        load(root)
    folder({"b.parquet": TABLE.set_column(0, "id", TABLE["id"].cast("string"))})
    with pytest.raises(pilum.InvalidInput, match="b.parquet: column 'id' has type string"):
        load(root)


def test_an_upsert_keeps_the_columns_that_a_file_lacks(folder, uri):
    ds = pilum.write_dataset(TABLE[:2].append_column("note", [["a", "b"]]), uri)
    ds.upsert(folder({"a.csv": "id,note\n0,\n", "b.csv": "id,note,vector\n1,c,\n"}))
    assert ds.to_table().to_pydict() == {
        "id": [0, 1],
        "vector": [MATRIX[0].tolist(), None],
        "note": [None, "c"],
    }


def test_an_upsert_keeps_a_key_that_a_folder_lacks(folder, uri):
    ds = pilum.write_dataset(TABLE[:2].append_column("note", [["a", "b"]]), uri)
    ds.upsert(folder({"note=c/a.parquet": TABLE[:1], "b.parquet": TABLE[1:2]}))
    assert sorted(ds.to_table()["note"].to_pylist()) == ["b", "c"]


NAMES = ['a, "b"', "007", "c d"]
VECTORS = MATRIX[:3]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("labels.txt", "\n".join(NAMES), "label"),
        ("labels.csv", 'title\n"a, ""b"""\n007\nc d\n', "title"),
        ("meta.tsv", "name\tn\n" + "".join(f"{name}\t1\n" for name in NAMES), "name"),
        ("meta.jsonl", "".join(json.dumps({"name": name}) + "\n" for name in NAMES), "name"),
        ("ids.json", json.dumps(NAMES), "label"),
        ("meta.parquet", pa.table({"name": NAMES}), "name"),
        ("names.npy", np.array(NAMES), "names"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_vectors_beside_their_labels(folder, load, name, content, column):
    root = folder({"x.npy": VECTORS, name: content})
    for data in (root, [root / "x.npy", root / name]):
        table = load(data)
        assert table[column].to_pylist() == NAMES
        assert table["vector"].to_pylist() == VECTORS.tolist()


def test_a_label_is_its_whole_line(folder, load):
    names = ["item 1", "item 2", "item 3"]
    assert load(folder({"x.npy": VECTORS, "a.txt": "\n".join(names)}))["label"].to_pylist() == names


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("a.txt", "a\nb\nc\nd\n", "they are 3 and 4"), ("a.csv", "a,b\nc,d\ne,f\n", "set header")],
)
def test_the_number_of_vectors_does_not_settle_a_header(folder, load, name, text, message):
    with pytest.raises(pilum.InvalidInput, match=message):
        load(folder({"x.npy": VECTORS, name: text}))


def test_a_faulty_file_of_vectors_is_not_taken_for_labels(folder, load):
    with pytest.raises(pilum.InvalidInput, match="b.txt: line 2"):
        load(folder({"a.txt": "0.5 1\n1.5 2\n", "b.txt": "0.5 1\n1.5\n"}))


def test_labels_may_be_numbers(folder, load):
    root = folder({"x.npy": VECTORS, "y.npy": np.array([0.5, 1.5, 2.5]), "x2.npy": VECTORS[:, :2]})
    folder({"places.csv": "lat,lon\n" + "1.5,2.5\n" * 3})
    assert load([root / "x.npy", root / "y.npy"])["y"].to_pylist() == [0.5, 1.5, 2.5]
    assert load([root / "x.npy", root / "places.csv"]).column_names == ["lat", "lon", "vector"]
    with pytest.raises(pilum.InvalidInput, match="may be more vectors, or labels"):
        load([root / "x2.npy", root / "places.csv"])


def test_shards_of_vectors_and_of_labels(folder, load):
    root = folder({"emb/0.npy": MATRIX[:7], "emb/1.npy": MATRIX[7:], "id.npy": np.arange(20)})
    assert load(root) == TABLE
    (root / "id.npy").unlink()
    folder({"meta/0.parquet": TABLE[:7].select([0]), "meta/1.parquet": TABLE[7:].select([0])})
    assert load(root) == TABLE
    folder({"meta/0.parquet": TABLE[:8].select([0]), "meta/1.parquet": TABLE[8:].select([0])})
    with pytest.raises(pilum.InvalidInput, match="0.npy: .* must be as many, but they are 7 and 8"):
        load(root)


def test_the_embedding_projectors_two_files(folder, load):
    root = folder({"vectors.tsv": "0.5\t1\n1.5\t2\n", "metadata.tsv": "cat\nbig dog\n"})
    assert load(root).to_pydict() == {"label": ["cat", "big dog"], "vector": [[0.5, 1], [1.5, 2]]}
    folder({"metadata.tsv": "label\ncat\n"})
    with pytest.raises(pilum.InvalidInput, match="they are 2 and 1"):
        load(root)


def test_files_on_s3(minio, folder, load, uri):
    options, source = minio.storage_options(), minio.new_uri()
    root = folder({"y=1/a.parquet": TABLE[:5], "y=2/b.parquet": TABLE[5:], "_SUCCESS": "."})
    folder({"other/a.csv": "id,vector\n1,[0.5 1]\n", "other/a.arrow": TABLE})
    np.savez(root / "other/a.npz", id=np.arange(20), vector=MATRIX, y=np.arange(20))
    bucket = fs.S3FileSystem(
        access_key=minio.access_key,
        secret_key=minio.secret_key,
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{minio.port}",
    )
    fs.copy_files(root, source.removeprefix("s3://"), destination_filesystem=bucket)
    for path in (
        "y=*",
        "y=1/",
        "y=*/*.parquet",
        "other/a.csv",
        "other/a.arrow",
        "other/a.npz/vector",
    ):
        assert load(f"{source}/{path}", source_storage_options=options) == load(root / path)
    ds = pilum.write_dataset(source, minio.new_uri(), storage_options=options, format="parquet")
    ds.insert(f"{source}/other/a.npz")
    assert ds.count_rows() == 40
    with pytest.raises(pilum.NotFound, match="missing.csv"):
        ds.insert(f"{source}/missing.csv")
    with pytest.raises(pilum.PilumError, match="cannot read") as refused:
        ds.insert(source, source_storage_options=options | {"aws_secret_access_key": "not-the-key"})
    assert "not-the-key" not in str(refused.value)


@pytest.mark.parametrize(
    "path", ["s3://name:secret@bucket/a.csv", "https://name:secret@127.0.0.1/a"]
)
def test_a_refused_uri_is_not_shown(load, path):
    with pytest.raises(pilum.InvalidInput, match="URI") as refused:
        load(path)
    assert "secret" not in str(refused.value)
