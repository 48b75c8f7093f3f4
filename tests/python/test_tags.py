"""Tags, and the clean-up that respects them."""

import json
import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

import pilum
from helpers import files_under
from pilum.cli import app

NOW = timedelta(0)


def overwrite(uri, value, options=None):
    return pilum.write_dataset({"n": [value]}, uri, mode="overwrite", storage_options=options)


def five_versions(uri, options=None):
    """Version n has one file of its own, which holds n."""
    return [overwrite(uri, n, options) for n in range(1, 6)][-1]


def numbers(ds):
    return [entry["version"] for entry in ds.versions()]


def value_of(ds):
    ds.validate()
    return ds.to_table()["n"][0].as_py()


@pytest.fixture
def ds(uri):
    return five_versions(uri)


@pytest.fixture(params=["disk", "s3"])
def place(request, uri):
    """A URI and its storage options."""
    if request.param == "disk":
        return uri, None
    minio = request.getfixturevalue("minio")
    return minio.new_uri(), minio.storage_options()


def test_tags_are_created_moved_and_deleted(place):
    uri, options = place
    ds = five_versions(uri, options)
    ds.checkout_version(2).tags.create("prod")
    ds.tags.create("next", 4)
    ds.tags.create("also", "prod")
    assert ds.tags.list() == {
        "also": {"version": 2},
        "next": {"version": 4},
        "prod": {"version": 2},
    }
    assert [name for name, _ in ds.tags.list_ordered()] == ["next", "also", "prod"]
    assert [name for name, _ in ds.tags.list_ordered("asc")] == ["also", "prod", "next"]

    opened = pilum.dataset(uri, version="prod", storage_options=options)
    pickled = pickle.dumps(opened)
    ds.tags.update("prod", 3)
    ds.tags.delete("next")
    assert (ds.tags.get_version("prod"), ds.tags.get("also")) == (3, {"version": 2})
    assert [value_of(h) for h in (opened, pickle.loads(pickled), ds.checkout_version("prod"))] == [
        2,
        2,
        3,
    ]
    assert (list(ds.tags.list()), ds.latest_version) == (["also", "prod"], 5)


def test_cleanup_keeps_a_version_for_as_long_as_it_has_a_tag(place):
    ds = five_versions(*place)

    def clean(older_than=NOW):
        report = ds.cleanup_old_versions(older_than)
        return report["old_versions"], report["files_removed"], numbers(ds)

    ds.tags.create("a", 2)
    ds.tags.create("b", 4)
    assert clean() == (2, 2, [2, 4, 5])
    assert clean() == (0, 0, [2, 4, 5])
    assert [value_of(ds.checkout_version(v)) for v in ("a", 2, "b")] == [2, 2, 4]
    with pytest.raises(pilum.NotFound, match="removed by clean-up"):
        ds.tags.create("c", 3)

    ds.tags.update("b", 2)
    assert clean(timedelta(days=7)) == (1, 1, [2, 5])
    ds.tags.delete("a")
    assert clean() == (0, 0, [2, 5])
    ds.checkout_version("b").restore()
    ds.tags.delete("b")
    assert clean() == (2, 1, [6])
    assert (ds.version, value_of(ds)) == (6, 2)


def test_cleanup_leaves_its_handle_on_a_tagged_version(ds):
    ds.tags.create("a", 2)
    old = ds.checkout_version("a")
    old.cleanup_old_versions(NOW)
    assert value_of(old) == 2


@pytest.mark.parametrize("seed", range(4))
def test_random_tags_and_cleanups_follow_a_model(uri, seed):
    rng, ds, tags = random.Random(seed), overwrite(uri, 1), {}
    stored, cutoff = {1}, 1
    for _ in range(80):
        name, step = rng.choice("abc"), rng.randrange(4)
        if step == 0:
            ds = overwrite(uri, ds.version + 1)
            stored.add(ds.version)
        elif step == 1:
            version = rng.choice(numbers(ds))
            (ds.tags.update if name in tags else ds.tags.create)(name, version)
            tags[name] = version
        elif step == 2 and tags.pop(name, None):
            ds.tags.delete(name)
        elif step == 3:
            kept, cutoff = {ds.version, *tags.values()}, ds.version
            assert ds.cleanup_old_versions(NOW)["old_versions"] == len(stored - kept)
            assert len(files_under(uri / "data")) == len(kept)
            stored = kept
        assert numbers(ds) == sorted({*tags.values(), *range(cutoff, ds.version + 1)})
        assert {name: value_of(ds.checkout_version(name)) for name in tags} == tags


def test_cleanup_can_refuse_to_pass_over_a_tag(ds):
    ds.tags.create("newest")
    ds.tags.create("old", 2)
    assert ds.cleanup_old_versions(error_if_tagged_old_versions=True)["old_versions"] == 0
    with pytest.raises(pilum.InvalidInput, match="tags 'old':"):
        ds.cleanup_old_versions(NOW, error_if_tagged_old_versions=True)
    assert numbers(ds) == [1, 2, 3, 4, 5]
    ds.tags.delete("old")
    assert ds.cleanup_old_versions(NOW, error_if_tagged_old_versions=True)["old_versions"] == 4


def test_one_of_many_creates_wins(place):
    ds = five_versions(*place)

    def create(version):
        try:
            ds.tags.create("prod", version)
        except pilum.InvalidInput:
            return None
        return version

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(create, [1, 2, 3, 4] * 2)))
    assert winners == [ds.tags.get_version("prod")]


def test_names_stay_apart_on_any_store(place):
    uri, options = place
    ds = overwrite(uri, 1, options)
    names = [
        "a",
        "A",
        "1",
        "-a",
        "_",
        "v1.0-rc_2",
        "\u00e9",
        "e\u0301",
        "日本",
        "x" * 255,
        "x" * 254,
    ]
    for name in names:
        ds.tags.create(name)
    assert sorted(ds.tags.list()) == sorted(names)
    assert {ds.checkout_version(name).version for name in names} == {1}
    if options is None:
        assert len({path.lower() for path in files_under(uri / "tags") if path.isascii()}) == len(
            names
        )


@pytest.mark.parametrize(
    "name",
    [
        "",
        "..",
        "../a",
        "/a",
        "a\\b",
        "a b",
        ".a",
        "a.",
        "a..b",
        "a\0",
        "x" * 256,
        "\ud800",
        3,
        None,
    ],
    ids=lambda name: ascii(name)[:8],
)
def test_a_bad_name_is_refused(ds, uri, name):
    before = files_under(uri)
    for call in (ds.tags.create, ds.tags.update, ds.tags.delete):
        with pytest.raises(pilum.InvalidInput):
            call(name)
    assert files_under(uri) == before


def test_mistakes_are_typed_errors(ds, uri):
    ds.tags.create("a", 1)
    before = files_under(uri)
    for call in (ds.tags.update, ds.tags.delete, ds.tags.get_version, ds.checkout_version):
        with pytest.raises(pilum.NotFound, match="has no tag 'b'"):
            call("b")
    for version in (0, -1, 6, "b"):
        for call, name in ((ds.tags.create, "c"), (ds.tags.update, "a")):
            with pytest.raises(pilum.NotFound):
                call(name, version)
    for call in (
        lambda: ds.tags.create("a", 2),
        lambda: ds.tags.create("c", 1.5),
        lambda: ds.tags.get_version([]),
        lambda: ds.tags.list_ordered("up"),
        lambda: ds.cleanup_old_versions(error_if_tagged_old_versions="no"),
    ):
        with pytest.raises(pilum.InvalidInput):
            call()
    with pytest.raises(pilum.NotFound, match="no dataset"):
        pilum.dataset(uri / "nothing", version="a")
    assert files_under(uri) == before


@pytest.mark.parametrize("is_below_cutoff", [False, True])
@pytest.mark.parametrize("length", [0, 100])
def test_a_damaged_tag_stops_cleanup_until_it_is_mended(ds, uri, is_below_cutoff, length):
    ds.tags.create("prod", 2)
    if is_below_cutoff:
        ds.cleanup_old_versions(NOW)
    (path,) = (uri / "tags").iterdir()
    path.write_bytes(path.read_bytes()[:length])
    before = files_under(uri)
    for call in (
        lambda: ds.cleanup_old_versions(NOW, delete_unverified=True),
        lambda: ds.checkout_version("prod"),
        ds.tags.list,
    ):
        with pytest.raises(pilum.Corrupt, match=path.name):
            call()
    assert files_under(uri) == before
    assert 2 in numbers(ds)
    ds.tags.update("prod", 2)
    ds.cleanup_old_versions(NOW)
    assert (numbers(ds), value_of(ds.checkout_version("prod"))) == ([2, 5], 2)


def test_a_damaged_manifest_of_a_tag_stops_cleanup(ds, uri):
    ds.tags.create("prod", 2)
    (uri / "manifests" / "000000000002.arrow").write_bytes(b"")
    with pytest.raises(pilum.Corrupt, match="tag 'prod'"):
        ds.cleanup_old_versions(NOW, delete_unverified=True)
    assert len(files_under(uri / "data")) == 5


def test_a_tag_outlives_damage_to_the_only_other_version(ds, uri, tmp_path):
    ds.tags.create("prod", 2)
    ds.cleanup_old_versions(NOW)
    (uri / "manifests" / "000000000005.arrow").write_bytes(b"")
    with pytest.raises(pilum.Corrupt, match="version=2 and call copy_to"):
        pilum.dataset(uri)
    assert value_of(pilum.dataset(uri, "prod").copy_to(tmp_path / "copy")) == 2


def test_other_files_among_the_tags_are_left_alone(ds, uri):
    ds.tags.create("a")
    for name in (".DS_Store", "my-notes.arrow"):
        (uri / "tags" / name).write_text("mine")
    ds.cleanup_old_versions(NOW, delete_unverified=True)
    assert (list(ds.tags.list()), len(files_under(uri / "tags"))) == (["a"], 3)


@pytest.mark.parametrize("name", ["rows", "vectors"])
def test_format_1_takes_tags(uri, name):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format_1" / name, uri)
    ds = pilum.dataset(uri)
    table = ds.to_table(columns=["id"])
    ds.tags.create("before")
    overwrite(uri, 1).cleanup_old_versions(NOW, delete_unverified=True)
    tagged = pilum.dataset(uri, "before")
    tagged.validate()
    assert tagged.to_table(columns=["id"]) == table


def test_the_command_line_takes_tags(ds, uri, tmp_path, capsys):
    def text(*arguments):
        status = app.run(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert (status, printed.err) == (0, "")
        return printed.out

    def result(*arguments):
        return json.loads(text(*arguments, "--json"))

    assert result("tag", "create", uri, "prod") == {"tag": "prod", "version": 5}
    assert result("tag", "update", uri, "prod", 2) == {"tag": "prod", "version": 2}
    assert result("tag", "create", uri, "1", "--version", 3)["version"] == 3
    assert result("tag", "list", uri) == [{"tag": "1", "version": 3}, {"tag": "prod", "version": 2}]
    assert text("tag", "list", uri).split() == ["tag", "version", "1", "3", "prod", "2"]
    assert [row["tags"] for row in result("versions", uri)] == [[], ["prod"], ["1"], [], []]
    assert text("versions", uri).splitlines()[2].endswith("prod")
    for version, number in (("prod", 2), ("1", 1), ("tag:1", 3)):
        assert result("info", uri, "--version", version)["version"] == number
    copied = result("copy", uri, tmp_path / "copy", "--version", "prod")
    assert copied == {"uri": str(tmp_path / "copy"), "copied": 2, "version": 1, "num_rows": 1}
    assert result("restore", uri, "prod") == {"restored": 2, "version": 6}
    assert result("tag", "delete", uri, "prod") == {"tag": "prod"}
    assert app.run(["verify", str(uri), "--version", "prod"]) == 1
    assert "has no tag 'prod'" in capsys.readouterr().err
    assert app.run(["tag", "create", str(uri), "x", "1", "--version", "2"]) == 2
