"""The stored datasets of each format, intact and damaged; features and newer formats."""

import json
import os
import pickle
import shutil
import struct
import uuid
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import pilum
from helpers import INDEX_TYPES, exact_distances, files_under, to_matrix
from pilum.cli import app

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format_1"
ANSWERS = json.loads((FIXTURE / "answers.json").read_text())
SEARCHES = ANSWERS["vectors"]["searches"]


def copy_of(name, uri):
    shutil.copytree(FIXTURE / name, uri)
    return pilum.dataset(uri)


def newest_manifest(uri):
    return max((uri / "manifests").glob("0*"))


def check_search(ds, column, searches=SEARCHES):
    stored = searches[column]
    searcher = ds.searcher(column, len(stored["row_ids"]), nprobes=1000, refine_factor=100)
    distances, row_ids = searcher.search(stored["query"])
    assert row_ids[0].tolist() == stored["row_ids"]
    assert distances[0] == pytest.approx(stored["distances"], rel=1e-4, abs=1e-6)


def check_answers(ds, name):
    for text, expected in ANSWERS[name]["filters"].items():
        table = ds.to_table(filter=text, with_row_id=True)
        ids = table["id"].to_numpy()
        assert {"count": len(ids), "sum": ids.sum()} == expected
        assert (table["_rowid"].to_numpy() == ids).all()
    for column in ANSWERS[name].get("searches", ()):
        check_search(ds, column)


@pytest.mark.parametrize("name", ANSWERS)
def test_format_1_gives_its_stored_answers(name):
    ds = pilum.dataset(FIXTURE / name)
    ds.validate()
    check_answers(ds, name)


def test_the_fixture_has_every_index_type_and_kind_of_file():
    indexes = pilum.dataset(FIXTURE / "vectors").list_indices()
    assert {index["index_type"] for index in indexes} == {*INDEX_TYPES, "BTREE"}
    folders = {path.parent.name for path in FIXTURE.rglob("*.arrow")}
    assert folders == {"manifests", "data", "lists", "deletions", "indexes", "cutoffs"}


@pytest.mark.parametrize("column", SEARCHES)
def test_format_1_codes_mean_what_they_meant(column):
    ds, stored = pilum.dataset(FIXTURE / "vectors"), SEARCHES[column]
    stats = ds.stats.index_stats(f"{column}_idx")
    assert (stats["index_type"], stats["num_segments"]) == (stored["index_type"], 2)
    searcher = ds.searcher(column, 30, nprobes=2, refine_factor=0)
    (estimates,), (row_ids,), work = searcher.search(stored["query"], stats=True)
    assert work["partitions_probed"] == 2
    found = dict(zip(row_ids, estimates, strict=True))
    # The margin is for rounding in look-up tables, which may change from release to release.
    margin = 0.05 * np.abs(stored["estimates"]).max()
    again = [found[row_id] for row_id in stored["estimated_row_ids"]]
    assert again == pytest.approx(stored["estimates"], abs=margin)


@pytest.mark.parametrize("retrain", [False, True])
def test_format_1_can_be_maintained(uri, retrain):
    ds = copy_of("vectors", uri)
    ds.optimize.optimize_indices(num_indices_to_merge=10, retrain=retrain)
    ds.optimize.compact_files()
    ds.cleanup_old_versions(timedelta(0))
    ds.validate()
    check_answers(ds, "vectors")


def test_the_optional_arrays_mean_what_they_meant():
    folder = FIXTURE.with_name("optional_arrays")
    files = [pa.ipc.open_file(path).schema.names for path in folder.glob("indexes/*")]
    assert {"outlier_centroids", "long_rows", "sample_evidence"} <= set().union(*files)
    ds = pilum.dataset(folder)
    ds.validate()
    rows = to_matrix(ds.to_table()["vector"])
    query = rows[100:130] + 0.1
    estimates, found = ds.searcher(k=5, nprobes=3, refine_factor=0).search(query)
    exact = np.take_along_axis(exact_distances(rows, query), found, axis=1)
    assert np.abs(estimates - exact).mean() < 0.25
    ds.search(query)
    assert ds.stats.search_stats("l2")["audited_queries"] == 0
    assert ds.searcher(k=1, metric="dot", nprobes=1).search([3, 3, 3, 0.001])[1] == 7


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def test_a_newer_format_is_refused_and_left_alone(uri):
    old = copy_of("rows", uri)
    pilum.dataset(uri).insert({"id": [1]})
    newest = newest_manifest(uri)
    stored = newest.read_bytes()
    rest = struct.pack("<I", 3) + stored[-56:]
    newest.write_bytes(stored[:-64] + struct.pack("<I", crc32c(rest)) + rest)
    check_refused(uri, old, f"{newest.name}.*format version 3.*upgrade")


def check_refused(uri, old, message):
    before = files_under(uri)
    for call in (
        lambda: pilum.dataset(uri),
        lambda: pilum.write_dataset({"id": [1]}, uri, mode="overwrite"),
        lambda: old.insert({"id": [1]}),
        lambda: old.delete("true"),
        lambda: old.restore(),
        lambda: old.cleanup_old_versions(timedelta(0), delete_unverified=True),
    ):
        with pytest.raises(pilum.InvalidInput, match=message):
            call()
    assert files_under(uri) == before


def format_of(stored):
    """A file's format version, and the features that it requires."""
    record = pa.ipc.open_file(stored).read_all().to_pylist()[0]
    features = [name.decode() for name in record.get("required_features", [])]
    return struct.unpack_from("<I", stored, len(stored) - 60)[0], features


def newest_format(uri):
    return format_of(newest_manifest(uri).read_bytes())


def resealed(stored, old, new):
    """The file with some bytes replaced by as many others, and with checksums to match."""
    (size,) = struct.unpack_from("<q", stored, len(stored) - 48)
    content = stored[:size].replace(old, new)
    pages = [content[start : start + 4096] for start in range(0, size, 4096)]
    crcs = b"".join(struct.pack("<I", crc32c(page)) for page in pages)
    rest = stored[-60:-40] + struct.pack("<I", crc32c(crcs)) + stored[-36:]
    return content + crcs + struct.pack("<I", crc32c(rest)) + rest


PLAIN, OUTLIERS, DOT = (1, []), (2, ["outlier_centroids"]), (2, ["dot_row_terms"])


def test_format_2_gives_its_stored_answers_and_can_be_maintained(uri):
    folder = FIXTURE.with_name("format_2")
    searches = json.loads((folder / "answers.json").read_text())
    shutil.copytree(folder / "vectors", uri)
    assert newest_format(uri) == (2, ["dot_row_terms", "guest_entries", "outlier_centroids"])
    ds = pilum.dataset(uri)
    for column, stored in searches.items():
        searcher = ds.searcher(column, 30, nprobes=1000, refine_factor=0)
        (estimates,), (row_ids,) = searcher.search(stored["query"])
        found = dict(zip(row_ids, estimates, strict=True))
        again = [found[row_id] for row_id in stored["estimated_row_ids"]]
        margin = 0.05 * np.abs(stored["estimates"]).max()
        assert again == pytest.approx(stored["estimates"], abs=margin)
    for options in ({"dry_run": True}, {"num_indices_to_merge": 10}, {"retrain": True}):
        ds.optimize.optimize_indices(**options)
        ds.validate()
        for column in searches:
            check_search(ds, column, searches)


def test_column_groups_give_their_stored_rows_and_can_be_maintained(uri):
    shutil.copytree(FIXTURE.with_name("column_groups"), uri)
    assert newest_format(uri) == (2, ["column_groups", "grown_types"])
    ds = pilum.dataset(uri)
    assert ds.checkout_version("before").to_table()["gone"].to_pylist() == list(range(59))
    ds.tags.delete("before")
    for _ in range(2):
        ds.validate()
        assert ds.to_table().to_pylist() == [
            {"id": i, "old": [i, -i], "tags": ["a"] * (i == 60), "double": 2 * i}
            | {"label": f"row {i}", "new": [2 * i, -2 * i]}
            for i in [*range(20), *range(30, 59), 60]
        ]
        assert ds.search([8, -8], k=1)["id"].to_pylist() == [8]
        assert ds.search([8, -8], k=1, column="new", filter="double > 0")["id"].to_pylist() == [4]
        ds.erase_deleted()
    ds.drop_columns("tags")
    assert newest_format(uri) == PLAIN


@pytest.mark.filterwarnings("ignore:.*another release of Snowball")
def test_stored_inverted_indexes_answer_as_new_ones_do(uri, tmp_path):
    shutil.copytree(FIXTURE.with_name("inverted_index"), uri)
    assert newest_format(uri) == (2, ["inverted_index"])
    ds = pilum.dataset(uri)
    assert ds.stats.index_stats("plain_idx")["segments"] == [
        {"num_rows": rows, "loss": 0} for rows in (298, 10)
    ]
    fresh = pilum.write_dataset(ds.to_table(), tmp_path / "fresh")
    fresh.create_scalar_index("plain", "INVERTED", stem=False)
    for _ in range(2):
        ds.validate()
        assert ds.search(text='"東京 cafe" 300', column="plain")["id"].to_pylist() == [
            300,
            0,
            100,
            200,
            150,
            250,
        ]
        for text in ("wings heated 7 305", '"heated heated heated"', "heat"):
            for column in ("plain", "stemmed"):
                search = dict(text=text, column=column, k=None)
                assert ds.search(**search) == fresh.search(**search)
        ds.erase_deleted()


def test_damage_to_an_inverted_index_is_named_or_harmless(uri):
    shutil.copytree(FIXTURE.with_name("inverted_index"), uri)
    pilum.dataset(uri).drop_index("stemmed_idx")
    pilum.dataset(uri).cleanup_old_versions(timedelta(0))
    expected = pilum.dataset(uri).search(text='"jet 305" heated')
    for path in uri.glob("indexes/*"):
        stored = path.read_bytes()
        for content in damaged(stored, np.random.default_rng(0)):
            path.unlink()
            path.write_bytes(content)
            with pytest.raises(pilum.Corrupt, match=path.name):
                pilum.dataset(uri).validate()
            try:
                assert pilum.dataset(uri).search(text='"jet 305" heated') == expected
            except pilum.Corrupt as error:
                assert path.name in str(error)
        path.write_bytes(stored)


def test_verify_names_a_damaged_file_of_a_column_group(uri):
    shutil.copytree(FIXTURE.with_name("column_groups"), uri)
    ds = pilum.dataset(uri)
    ds.tags.delete("before")
    ds.cleanup_old_versions(timedelta(0))
    for path in [*uri.glob("data/*"), *uri.glob("lists/*")]:
        stored = path.read_bytes()
        for content in damaged(stored, np.random.default_rng(0)):
            path.unlink()
            path.write_bytes(content)
            with pytest.raises(pilum.Corrupt, match=path.name):
                pilum.dataset(uri).validate()
        path.write_bytes(stored)


def with_an_outlier(uri):
    rows = np.random.default_rng(1).standard_normal((1200, 4), np.float32)
    rows[7, 3] = 1e7
    return pilum.write_dataset({"id": np.arange(1200), "vector": rows}, uri)


def test_a_version_requires_the_features_of_its_indexes(uri):
    ds = with_an_outlier(uri)
    ds.create_scalar_index("id")
    assert newest_format(uri) == PLAIN
    plain = ds.version
    for name in ("first", "second"):
        ds.create_index("vector", "IVF_RQ", name=name, num_partitions=70)
        assert newest_format(uri) == OUTLIERS
    indexed = ds.version
    for change in (
        lambda ds: ds.insert(ds.to_table(limit=5)),
        lambda ds: ds.delete("id = 9"),
        lambda ds: ds.optimize.optimize_indices(),
        lambda ds: ds.optimize.compact_files(),
        lambda ds: ds.drop_index("first"),
    ):
        change(pilum.dataset(uri))
        assert newest_format(uri) == OUTLIERS
    pilum.dataset(uri).drop_index("second")
    assert newest_format(uri) == PLAIN
    for version, expected in ((indexed, OUTLIERS), (plain, PLAIN), (indexed, OUTLIERS)):
        pilum.dataset(uri, version=version).restore()
        assert newest_format(uri) == expected
    ds = pilum.write_dataset({"id": [1]}, uri, mode="overwrite")
    ds.cleanup_old_versions(timedelta(0))
    assert all(format_of(path.read_bytes()) == PLAIN for path in uri.rglob("*.arrow"))


def test_an_index_without_features_is_format_1_throughout(uri):
    ds = pilum.write_dataset(np.random.default_rng(1).standard_normal((1200, 4), np.float32), uri)
    ds.create_index("vector", "IVF_PQ")
    assert all(format_of(path.read_bytes()) == PLAIN for path in uri.rglob("*.arrow"))


@pytest.mark.parametrize("quantizer", ["FLAT", "SQ", "PQ", "RQ", "RVQ"])
def test_under_dot_coarse_codes_require_their_row_terms(uri, quantizer):
    ds = pilum.write_dataset(np.random.default_rng(1).standard_normal((1200, 4), np.float32), uri)
    ds.create_index("vector", f"IVF_{quantizer}", metric="dot")
    assert newest_format(uri) == (PLAIN if quantizer in ("FLAT", "SQ") else DOT)


def test_a_dot_index_of_format_1_keeps_its_codes_until_it_is_retrained(uri):
    ds = copy_of("vectors", uri)
    row = ds.to_table(filter="id = 1")
    ds.insert(row)
    ds.optimize.optimize_indices(num_indices_to_merge=0)
    assert newest_format(uri) == PLAIN
    query = SEARCHES["rq8"]["query"]
    search = ds.search(query, column="rq8", filter="id = 1", nprobes=2, refine_factor=0)
    old, appended = search["_distance"].to_pylist()
    assert old == appended
    ds.optimize.optimize_indices(retrain=True)
    assert newest_format(uri) == DOT


def test_an_unknown_feature_is_refused_by_name_and_left_alone(uri):
    old = with_an_outlier(uri)
    pilum.dataset(uri).create_index("vector", "IVF_RQ", num_partitions=70)
    newest = newest_manifest(uri)
    newest.write_bytes(resealed(newest.read_bytes(), b"outlier_centroids", b"of_a_next_release"))
    check_refused(uri, old, f"{newest.name}.*'of_a_next_release'.*upgrade")
    assert pilum.dataset(uri, version=1).count_rows() == 1200


def test_a_saved_model_requires_its_features(uri, tmp_path):
    path = tmp_path / "model"
    with_an_outlier(uri).train_index_model("vector", "IVF_RQ", num_partitions=70).save(path)
    assert format_of(path.read_bytes()) == OUTLIERS
    assert pilum.load_model(path).num_partitions == 70
    path.write_bytes(resealed(path.read_bytes(), b"outlier_centroids", b"of_a_next_release"))
    with pytest.raises(pilum.InvalidInput, match="'of_a_next_release'"):
        pilum.load_model(path)


def test_a_segment_requires_the_features_of_its_model(uri):
    ds = with_an_outlier(uri)
    model = ds.train_index_model("vector", "IVF_RQ", num_partitions=70)
    segment = ds.create_index_uncommitted("vector", model=model)
    load, (stored,) = segment.__reduce__()
    (inner,) = pa.ipc.open_file(stored).read_all()["model"][0].as_py()
    assert format_of(inner) == OUTLIERS
    newer = resealed(inner, b"outlier_centroids", b"of_a_next_release")
    with pytest.raises(pilum.InvalidInput, match="'of_a_next_release'"):
        load(resealed(stored, inner, newer))
    assert newest_format(uri) == PLAIN
    ds.commit_existing_index_segments("index", "vector", [pickle.loads(pickle.dumps(segment))])
    assert newest_format(uri) == OUTLIERS


def test_outliers_of_format_1_get_their_name_when_the_index_is_next_saved(uri):
    shutil.copytree(FIXTURE.with_name("optional_arrays"), uri)
    ds = pilum.dataset(uri)
    ds.insert(ds.to_table(limit=5))
    assert newest_format(uri) == PLAIN
    ds.optimize.optimize_indices()
    assert newest_format(uri) == OUTLIERS
    pilum.dataset(uri).validate()


def damaged(stored, random):
    """A bit flipped in each page, in the page checksums and in the trailer; cuts; an addition."""
    size = len(stored)
    pages = [random.integers(start, min(start + 4096, size)) for start in range(0, size, 4096)]
    for at in (*pages, size - 65, random.integers(size - 64, size)):
        yield stored[:at] + bytes([stored[at] ^ 1 << random.integers(8)]) + stored[at + 1 :]
    yield from (stored[: random.choice([0, size - 1])], stored[: size // 2], stored + bytes(8))


@pytest.mark.parametrize("name", ANSWERS)
def test_damage_to_any_file_is_named_or_harmless(uri, name):
    copy_of(name, uri)
    random = np.random.default_rng(0)
    rows = pilum.dataset(uri).to_table()
    # Only the names of stubs and cut-offs count.
    unused = {*uri.glob("manifests/*"), *uri.glob("cutoffs/*")} - {newest_manifest(uri)}
    for path in sorted({*uri.rglob("*.arrow")} - {*sorted(unused)[2:]}):
        stored = path.read_bytes()
        for content in damaged(stored, random):
            path.unlink()
            path.write_bytes(content)
            try:
                ds = pilum.dataset(uri)
                check_answers(ds, name)
                assert ds.to_table() == rows
            except pilum.Corrupt as error:
                assert path not in unused and path.name in str(error)
            if path not in unused:
                with pytest.raises(pilum.Corrupt, match=path.name):
                    pilum.dataset(uri).validate()
        path.write_bytes(stored)


@pytest.mark.parametrize("name", ANSWERS)
def test_verify_names_a_missing_or_swapped_file(uri, name, capsys):
    copy_of(name, uri)
    paths = [
        p for p in sorted(uri.rglob("*.arrow")) if p.parent.name not in ("manifests", "cutoffs")
    ]
    for path, other in zip(paths, paths[1:] + paths[:1], strict=True):
        stored = path.read_bytes()
        path.unlink()
        with pytest.raises(pilum.Corrupt, match=path.name):
            pilum.dataset(uri).validate()
        path.write_bytes(other.read_bytes())
        with pytest.raises(pilum.Corrupt, match=path.name):
            pilum.dataset(uri).validate()
        if path.parent != other.parent:  # the command is slower, so once for each folder
            assert app.run(["verify", str(uri)]) == 1
            assert path.name in "".join(capsys.readouterr().err.split())
        path.write_bytes(stored)


@pytest.mark.parametrize(
    "maintain",
    [
        lambda ds: ds.optimize.compact_files(),
        lambda ds: ds.optimize.optimize_indices(num_indices_to_merge=10),
        lambda ds: ds.optimize.optimize_indices(retrain=True),
    ],
    ids=["compact", "merge", "retrain"],
)
def test_maintenance_gives_damage_no_new_checksum(tmp_path, maintain):
    files = sorted((FIXTURE / "vectors").glob("[di]*/*"), key=lambda path: -path.stat().st_size)
    for i, original in enumerate(files[:5]):
        uri = tmp_path / str(i)
        ds = copy_of("vectors", uri)
        path = uri / original.parent.name / original.name
        content = bytearray(path.read_bytes())
        middle = slice(len(content) // 3, len(content) // 2)
        content[middle] = bytes(byte ^ 0x40 for byte in content[middle])
        path.write_bytes(content)
        try:
            maintain(ds)
            check_answers(ds, "vectors")
        except pilum.Corrupt as error:
            assert path.name in str(error)


def test_cleanup_deletes_only_what_pilum_wrote(uri, tmp_path):
    ds = copy_of("vectors", uri)
    stubs = {f"manifests/{version:012}.arrow" for version in range(1, ds.version)}
    own = next((uri / "data").iterdir()).read_bytes()
    foreign = ["notes.txt", f"{uuid.uuid4().hex}.arrow", f"backup/data/{uuid.uuid4().hex}.arrow"]
    for folder in (
        "data",
        "indexes",
        "lists",
        "deletions",
        "manifests",
        "cutoffs",
        "pins",
        "claims",
    ):
        foreign += [f"{folder}/{name}" for name in ("mine.arrow", "1.arrow", "draft.tmp")]
        foreign.append(f"{folder}/mine/{uuid.uuid4().hex}.arrow")
    for name in foreign:
        (uri / name).parent.mkdir(parents=True, exist_ok=True)
        (uri / name).write_bytes(own)
    foreign.append(f"data/{uuid.uuid4().hex}.arrow")
    with pa.ipc.new_file(uri / foreign[-1], ds.schema) as writer:
        writer.write(ds.to_table())
    outside = tmp_path / "outside" / f"{uuid.uuid4().hex}.arrow"
    outside.parent.mkdir()
    outside.write_bytes(own)
    os.symlink(outside.parent, uri / "indexes" / uuid.uuid4().hex)
    kept = {name: size for name, size in files_under(uri).items() if name not in stubs}

    for content in (own, own[:1000], b""):  # what killed writers leave
        (uri / "data" / f"{uuid.uuid4().hex}.arrow").write_bytes(content)
    assert ds.cleanup_old_versions(timedelta(0), delete_unverified=True)["files_removed"] == 3
    assert files_under(uri) == kept
    assert outside.exists()
