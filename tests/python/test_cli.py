"""The `pilum` command."""

import json
import os
import pty
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from rich.cells import cell_len

import pilum
from helpers import child_environment, clustered, exact_neighbors, files_under, run_python
from pilum.cli import app, plot


@pytest.fixture
def text(capsys):
    """Runs a command that should succeed quietly, and returns what it printed."""

    def run(*arguments):
        status = app.run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert (status, printed.err) == (0, "")
        return printed.out

    return run


@pytest.fixture
def result(text):
    return lambda *arguments: json.loads(text(*arguments, "--json"), parse_constant=pytest.fail)


def test_import_index_search_optimize_info(result, text, uri, tmp_path, vectors):
    np.save(tmp_path / "x.npy", vectors)
    np.save(tmp_path / "q.npy", vectors[:2])
    assert result("import", tmp_path / "x.npy", uri)["num_rows"] == 1000
    built = result(
        "index", uri, "--type", "ivf_sq", "--num-partitions", 4, "--memory-limit", "1GiB"
    )
    assert (built["index_type"], built["num_partitions"], built["version"]) == ("IVF_SQ", 4, 2)

    rows = result("search", uri, "--query", tmp_path / "q.npy", "-k", 3, "--nprobes", 4)
    assert list(rows[0]) == ["query_index", "_distance", "_rowid"]
    truth = exact_neighbors(vectors, vectors[:2], 3)
    assert [row["_rowid"] for row in rows] == truth.ravel().tolist()

    assert "1,002 rows" in text("import", tmp_path / "q.npy", uri, "--mode", "append")
    assert result("info", uri)["indices"][0]["num_unindexed_rows"] == 2
    assert "2 rows not yet indexed" in text("info", uri)
    assert result("optimize", uri, "--dry-run")[0]["bytes_written"] == 0
    assert text("optimize", uri).startswith("vector_idx: ")
    assert result("info", uri)["indices"][0]["num_unindexed_rows"] == 0


def test_search_shows_its_recall_and_calibrate_spares_the_audits(result, text, uri, tmp_path):
    vectors = clustered(5000)
    pilum.write_dataset(vectors, uri).create_index("vector")
    np.save(tmp_path / "q.npy", clustered(300, seed=1))
    search = ("search", uri, "--query", ",".join(map(str, vectors[0])))
    assert text(*search).endswith("Measured recall: 1.000 (1 of 1 queries audited)\n")
    assert "recall" not in text(*search, "--no-adapt")
    assert result("calibrate", uri, "--query", tmp_path / "q.npy")["version"] == 3
    assert "no query audited)" in text(*search)
    within = np.sum(np.square(vectors - vectors[0]).sum(axis=1) < 40)
    assert len(result(*search, "--all", "--max-distance", 40)) == within > 100


def test_change_rows_and_go_back(result, text, ds, tmp_path):
    pq.write_table(ds.to_table(limit=3, offset=9), tmp_path / "rows.parquet")
    assert result("delete", ds.uri, "id < ?", "--param", 10)["num_deleted_rows"] == 10
    assert "Deleted 99 rows" in text("delete", ds.uri, "--filter", "tag = ?", "--param", "t7")
    counts = result("upsert", tmp_path / "rows.parquet", ds.uri, "--on", "id")
    assert (counts["num_inserted_rows"], counts["num_updated_rows"]) == (1, 2)
    assert result("compact", ds.uri)["fragments_added"] == 1
    assert result("info", ds.uri)["num_rows"] == 892
    assert result("restore", ds.uri, 1) == {"restored": 1, "version": 6}
    assert [version["version"] for version in result("versions", ds.uri)] == [1, 2, 3, 4, 5, 6]
    assert result("cleanup", ds.uri)["old_versions"] == 0
    assert "Removed 5 versions" in text("cleanup", ds.uri, "--older-than", "0s")
    assert len(text("versions", ds.uri).splitlines()) == 2
    assert result("verify", ds.uri)["ok"]
    assert "BTREE" in text("index", ds.uri, "--type", "btree", "--column", "tag")
    assert "1,000 rows" in text("info", ds.uri)


def test_queries_come_as_numbers_or_in_any_file(result, ds, vectors, tmp_path):
    np.save(tmp_path / "one.npy", vectors[7])
    pq.write_table(ds.take_rows([7]), tmp_path / "q.parquet")
    (tmp_path / "q.jsonl").write_text(json.dumps({"v": vectors[7].tolist()}))
    files = [tmp_path / name for name in ("one.npy", "q.parquet", "q.jsonl")]
    for query in (vectors[7].tolist(), " ".join(map(str, vectors[7])), *files):
        (row,) = result("search", ds.uri, "--query", query, "-k", 1, "--columns", "tag,id")
        assert (row["tag"], row["id"], row["_distance"]) == ("t7", 7, 0)


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.csv", "x,y,note\n0.5,1.5,a\n", "y (double)"),
        ("a.jsonl", '{"vector": ["0.5", "1.5"]}\n', "vector (list<item: string>)"),
    ],
)
def test_an_import_without_vectors_says_so(capsys, uri, tmp_path, name, content, column):
    (tmp_path / name).write_text(content)
    assert app.run(["import", str(tmp_path / name), str(uri)]) == 0
    warning = capsys.readouterr().err
    assert warning.startswith("pilum: warning: no column was read as vectors") and column in warning


def test_an_import_reports_its_columns_and_what_it_skipped(result, text, uri, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/README.md").touch()
    (tmp_path / "in/a.csv").write_text(
        "Export\x1b[2J\nid,day,vector\n1,01/02/2024,[0.5 1]\nunits\n2,,[0.5]\n3,,[1.5 2]\n"
    )
    command = ["import", tmp_path / "in", uri, "--on-bad-vectors", "drop"]
    command += ["--skip-lines", 4, "--date-order", "dmy"]
    report = [
        "name    type",
        "id      int64",
        "day     date32[day]",
        "vector  fixed_size_list<item: float>[2]",
        f"Skipped {tmp_path}/in/README.md: not a data file",
        f"Skipped {tmp_path}/in/a.csv: line 1, a title: 'Export?[2J'",
        "Skipped 1 row with a bad vector",
    ]
    assert text(*command, "--dry-run").splitlines()[:-1] == report
    found = result(*command, "--dry-run")
    assert (found["num_imported_rows"], found["columns"][0]) == (2, {"name": "id", "type": "int64"})
    assert not uri.exists()
    assert text(*command).splitlines()[:-1] == report
    assert result(*command, "--mode", "append").items() >= (found | {"num_rows": 4}).items()


def test_ids_stay_text_from_file_to_filter_to_terminal(result, text, uri, tmp_path):
    (tmp_path / "a.csv").write_text("id,v0,v1\n007,1,0.5\n7,2,0.5\n' OR 1=1,3,0.5\n")
    text("import", tmp_path / "a.csv", uri)
    search = ["search", uri, "-q", "0,0", "--filter", "id = ?", "--param"]
    assert text(*search, "007").splitlines()[1].startswith("007 ")
    assert [row["id"] for row in result(*search, '"7"')] == ["7"]
    assert [row["id"] for row in result(*search, "' OR 1=1")] == ["' OR 1=1"]


def test_stored_text_stays_text(result, text, uri):
    notes = ["[bold red]x[/] :smile:", "\x1b[2J\x9b\u202eabc\ndef"]
    data = {"[i]\x07": notes, "score": [np.nan, 1], "vector": np.eye(2)}
    pilum.write_dataset(data, uri)
    header, first, second = text("search", uri, "-q", "1,0").splitlines()
    assert header.startswith(r"[i]\x07")
    assert first.startswith(notes[0])
    assert second.startswith(r"\x1b[2J\x9b\u202eabc\ndef")
    assert r"[i]\x07" in text("info", uri)
    rows = result("search", uri, "-q", "1,0")
    assert [(row["[i]\x07"], row["score"]) for row in rows] == [(notes[0], None), (notes[1], 1)]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("info {tmp}/nowhere", 1, "nowhere"),
        ("import {tmp}/absent.csv {tmp}/new", 1, "absent.csv"),
        ("search {uri} --query 1,2", 1, "dimension 2"),
        ("search {uri} --query {tmp}/absent.npy", 1, "absent.npy"),
        ("search {uri} --query {tmp}/empty.npy", 1, "empty.npy"),
        ("index {uri} --column \x1b[2J", 1, r"\x1b[2J"),
        ("index {uri} --type IVF_NOPE", 1, "IVF_NOPE"),
        ("index {uri} --memory-limit lots", 2, "'lots' is not a size"),
        ("index {uri} --num-partitions many", 2, "--num-partitions"),
        ("index {uri} --nope", 2, "--nope"),
        ("delete {uri}", 2, "give one filter"),
        ("cleanup {uri} --older-than 7", 2, "not a duration"),
        ("frobnicate", 2, "frobnicate"),
    ],
)
def test_a_failure_is_one_line(capsys, ds, tmp_path, arguments, status, message):
    (tmp_path / "empty.npy").touch()
    before = files_under(tmp_path)
    words = [word.format(uri=ds.uri, tmp=tmp_path) for word in arguments.split()]
    assert app.run(words) == status
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert line.startswith("pilum: error: ")
    assert message in line
    assert printed.out == ""
    assert files_under(tmp_path) == before


def test_the_version_names_the_kernels_in_use(text, monkeypatch):
    assert text("--version") == f"pilum {pilum.__version__} ({pilum.instruction_set()} kernels)\n"
    monkeypatch.setenv("PILUM_KERNELS", "portable")
    assert "(portable kernels)" in run_python("-m", "pilum", "--version").stdout


def test_verify_names_a_damaged_file(capsys, ds, uri):
    sizes = files_under(uri)
    path = uri / max(sizes, key=sizes.get)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    assert app.run(["verify", str(uri)]) == 1
    assert path.name in capsys.readouterr().err


def test_the_demo_measures_recall(result, tmp_path):
    process = run_python("-m", "pilum", "demo", "--rows", 5000)
    assert (process.returncode, process.stderr) == (0, "")
    assert 0.9 <= float(process.stdout.split("recall@10 = ")[1][:5]) <= 1
    vectors = clustered(150)
    vectors[:3] = [[np.nan], [0], [np.inf]]
    np.save(tmp_path / "x.npy", vectors)
    measured = result("demo", "--data", tmp_path / "x.npy", "--metric", "cosine")
    assert (measured["num_rows"], measured["num_queries"]) == (150, 147)
    assert measured["recall"] >= 0.9


def test_the_demo_repairs_a_drift(result):
    drift = result("demo", "--rows", 5000)["drift"]
    assert drift["report"]["action"] == "retrain"
    assert drift["after"]["recall"] >= 0.9


def test_info_gives_advice_and_plots(result, text, uri, tmp_path, vectors):
    ds = pilum.write_dataset(vectors, uri).create_index("vector")
    assert "health: good" in text("info", uri)
    ds.insert(vectors + 50)
    assert "`pilum optimize`, which will retrain" in text("info", uri)
    assert result("info", uri)["indices"][0]["advice"]["loss_ratio"] > 1.1
    assert "advice" not in result("info", uri, "--version", 2)["indices"][0]
    text("optimize", uri)
    assert f"Wrote the plot to {tmp_path}/health.png" in text(
        "info", uri, "--plot", tmp_path / "health"
    )
    assert (tmp_path / "health.png").read_bytes().startswith(b"\x89PNG")
    history = plot.loss_history(pilum.dataset(uri))["vector_idx"]
    assert [point["version"] for point in history] == [2, 4]


def test_the_plot_of_a_tiny_change_shows_the_threshold():
    from matplotlib.figure import Figure

    axes = Figure().subplots()
    points = [{"version": v, "loss_ratio": 1 + v / 1e5, "baseline_loss": 2} for v in (2, 4)]
    plot.draw_losses(axes, points)
    bottom, top = axes.get_ylim()
    assert bottom < 1 and top > 1.1
    heights = {line.get_label(): line.get_ydata()[0] for line in axes.lines}
    assert heights["retrain threshold"] == 1.1
    plot.draw_losses(axes, points, planned=4.4)
    assert axes.get_ylim()[1] > 4.4


def test_info_says_what_maintain_then_does(result, text, uri, vectors):
    ds = pilum.write_dataset(vectors, uri).create_index("vector")
    assert "`pilum maintain` would find nothing" in text("info", uri)
    for vector in vectors[:200]:
        ds.insert(vector[None])
    shown = text("info", uri)
    assert "of indexes and" in shown and "of old versions; 202 versions" in shown
    assert "`pilum maintain` would:\n  replace 200 fragments with 1" in shown
    assert "update index vector_idx" in shown
    assert result("info", uri)["maintenance"]["compaction"]["fragments_removed"] == 200
    assert "Would replace 200 fragments" in text("maintain", uri, "--dry-run")
    assert "Removed 203 versions" in text("maintain", uri, "--older-than", "0s")
    assert text("maintain", uri) == "Nothing needs maintenance\n"
    assert result("info", uri)["storage"]["old_bytes"] == 0


def test_watch_maintains_after_writes(uri, vectors, interruptible):
    ds = pilum.write_dataset(vectors, uri).create_index("vector")
    command = ["-m", "pilum", "maintain", uri, "--watch", "--interval", "0.05", "--json"]
    with subprocess.Popen(
        [sys.executable, *command], env=child_environment(), stdout=subprocess.PIPE
    ) as process:
        try:
            assert json.loads(process.stdout.readline())["indices"][0]["action"] == "none"
            ds.insert(vectors[:100])
            assert json.loads(process.stdout.readline())["indices"][0]["action"] != "none"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_watch_optimizes_after_each_write(uri, vectors, interruptible):
    ds = pilum.write_dataset(vectors, uri).create_index("vector")
    command = ["-m", "pilum", "optimize", uri, "--watch", "--interval", "0.05", "--json"]
    with subprocess.Popen(
        [sys.executable, *command], env=child_environment(), stdout=subprocess.PIPE
    ) as process:
        try:
            assert json.loads(process.stdout.readline())[0]["action"] == "none"
            ds.insert(vectors[:10])
            assert json.loads(process.stdout.readline())[0]["action"] == "append"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def read_until(terminal, wanted=None):
    shown = b""
    while wanted is None or wanted not in shown:
        try:
            shown += os.read(terminal, 65536)
        except OSError:  # the process has closed it
            break
    return shown


def test_a_terminal_shows_progress_and_ctrl_c_exits_cleanly(uri, interruptible):
    pilum.write_dataset(clustered(300_000, 32), uri)
    before = files_under(uri)
    terminal, device = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "pilum", "index", uri, "--type", "IVF_PQ", "--num-bits", "8"],
        stdout=device,
        stderr=device,
        env=child_environment() | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"},
    )
    os.close(device)
    assert "━".encode() in read_until(terminal, "━".encode())
    process.send_signal(signal.SIGINT)
    rest = read_until(terminal)
    os.close(terminal)
    assert process.wait() == 130
    assert rest.endswith(b"pilum: interrupted\r\n")
    assert b"\x1b[?25h" in rest  # the cursor is back
    assert files_under(uri) == before


def test_search_by_text_and_explain(result, text, uri, monkeypatch):
    bodies = ["heated wings " + "東京 and more " * 30, "a cold \x1b[31m jet", "wings of a jet"]
    rows = {"id": [1234567, 2, 3], "body": bodies, "vector": np.eye(3, dtype=np.float32)}
    pilum.write_dataset(rows, uri)
    built = text("index", uri, "--type", "inverted", "--column", "body", "--no-stem")
    assert "body_idx (INVERTED, english, no stems, 3 rows" in built and "body_idx" in text(
        "info", uri
    )
    assert [row["id"] for row in result("search", uri, "--text", "wings")] == [3, 1234567]
    assert result("search", uri, "--text", "wing") == []
    both = result("search", uri, "--text", "cold", "--query", "0 0 1", "-k", 2)
    assert [(row["id"], row["_distance"]) for row in both] == [(2, 2), (3, 0)]

    for width in (50, 120):
        monkeypatch.setenv("COLUMNS", str(width))
        lines = text("search", uri, "--text", "wings jet").splitlines()
        assert (len(lines), max(map(cell_len, lines))) == (4, width)
        assert "1234567  heated" in "".join(lines) and "\x1b" not in "".join(lines)
    monkeypatch.setenv("COLUMNS", "70")
    assert max(map(len, text("explain", uri, "--text", "jet").splitlines())) == 70
    monkeypatch.delenv("COLUMNS")

    steps = result("explain", uri, "--text", "jet")["steps"]
    assert ("keywords", "body_idx", 2) in [(s["name"], s["index"], s["rows_out"]) for s in steps]
    assert "exact scan of 'vector'" in text("explain", uri, "--query", "0 0 1")


def test_words_in_place_of_vectors_get_a_hint(uri, capsys):
    pilum.write_dataset({"body": ["wing"]}, uri)
    assert app.run(["search", str(uri), "-q", "heated wings"]) != 0
    assert "use --text" in capsys.readouterr().err
    assert app.run(["index", str(uri), "--column", "body"]) != 0
    assert "--type INVERTED" in capsys.readouterr().err
