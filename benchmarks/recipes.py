"""Makes the vectors of each data set from its public source."""

import gzip
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.arrays import Floats, Ints
from benchmarks.attention import CONTEXT, keys_and_queries
from benchmarks.truth import unit

QUERY_COUNT = 2000
WALLPAPER_PACKAGES = (
    "plasma-workspace-wallpapers",
    "mate-backgrounds",
    "lomiri-wallpapers-16.04",
    "lomiri-wallpapers-20.04",
    "ukui-wallpapers",
)
TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Vectors:
    """Rows and held-out queries, each with the group (class, photo, topic) it is from."""

    base: Floats
    groups: Ints
    queries: Floats
    query_groups: Ints


@dataclass(frozen=True)
class Tokens:
    """Rows of several vectors each, and held-out queries of several vectors."""

    vectors: Floats
    offsets: Ints  # where each row's vectors begin, and the last one's end
    queries: Floats  # (queries, vectors, dimension)


@dataclass(frozen=True)
class _Sense:
    lemma: str
    gloss: str
    topic: int


def fashion() -> Vectors:
    """Fashion-MNIST: training images as rows, test images as queries."""
    with _unpacked("dataset-fashion-mnist") as root:

        def read(name: str, header: int) -> Ints:
            data = gzip.decompress(next(root.rglob(f"{name}-*.gz")).read_bytes())
            return np.frombuffer(data, np.uint8, offset=header).astype(np.int64)

        return Vectors(
            read("train-images", 16).reshape(-1, 784).astype(np.float32),
            read("train-labels", 8),
            read("t10k-images", 16).reshape(-1, 784)[:QUERY_COUNT].astype(np.float32),
            read("t10k-labels", 8)[:QUERY_COUNT],
        )


def sift() -> Vectors:
    """A million SIFT descriptors of desktop wallpapers, in the order of their photos."""
    with _unpacked(*WALLPAPER_PACKAGES) as root:
        photos = [_sift_descriptors(path) for path in _large_photos(root)]
    groups = np.repeat(np.arange(len(photos)), [len(photo) for photo in photos])
    return _hold_out(np.concatenate(photos), groups, rows=1_000_000)


def text() -> Vectors:
    """Sentence embeddings of WordNet's glosses, grouped by lexicographer file."""
    senses = _wordnet()
    glosses = [sense.gloss for sense in senses]
    return _hold_out(embed(glosses), np.array([sense.topic for sense in senses]), len(glosses))


def glosses() -> list[str]:
    """WordNet's definitions, each with its example sentences in quotes."""
    return [sense.gloss for sense in _wordnet()]


def lemmas(count: int = QUERY_COUNT) -> list[str]:
    """Words and phrases that WordNet defines, drawn at random."""
    known = sorted({sense.lemma for sense in _wordnet()})
    return [known[i] for i in np.random.default_rng(0).choice(len(known), count, False)]


def attention(layer: int = 3, head: int = 0) -> Vectors:
    """One head's keys as rows, and its queries for other tokens, as GPT-2 reads the glosses."""
    texts = glosses()
    drawn = np.random.default_rng(0).permutation(len(texts))[:10_000]
    keys, queries = keys_and_queries(". ".join(texts[i] for i in drawn), 1 << 16, layer)
    groups = np.arange(keys.shape[1]) // CONTEXT
    rows, asked = (_hold_out(v[head], groups, len(groups)) for v in (keys, queries))
    return Vectors(rows.base, rows.groups, asked.queries, asked.query_groups)


def passages(rows: int = 5000, queries: int = 1500, query_tokens: int = 32) -> Tokens:
    """Token embeddings of passages of neighbouring glosses, with held-out glosses as queries."""
    random = np.random.default_rng(0)
    glosses = _tokenize([f"{sense.lemma}: {sense.gloss}." for sense in _wordnet()])
    long_enough = [i for i, ids in enumerate(glosses) if len(ids) >= query_tokens]
    asked = random.choice(long_enough, queries, replace=False).tolist()
    held_out = set(asked)
    words = [word for i, ids in enumerate(glosses) if i not in held_out for word in ids[1:-1]]
    opening, closing = glosses[0][0], glosses[0][-1]
    starts = np.linspace(0, len(words), rows, endpoint=False).astype(np.int64)
    lengths = random.integers(72, 129, rows)
    texts = [
        [opening, *words[at : at + n - 2], closing] for at, n in zip(starts, lengths, strict=True)
    ]
    texts += [[*glosses[i][: query_tokens - 1], closing] for i in asked]
    return _token_vectors(texts, rows)


def noise_tokens(rows: int = 5000, queries: int = 1500) -> Tokens:
    """Random directions in the shape of `passages`. No partitioning finds any order in them."""
    random = np.random.default_rng(0)
    return Tokens(
        unit(random.standard_normal((rows * 100, 128), np.float32)),
        np.arange(rows + 1) * 100,
        unit(random.standard_normal((queries, 32, 128), np.float32)),
    )


def _token_vectors(texts: list[list[int]], rows: int, dimension: int = 128) -> Tokens:
    """The first principal components at unit length. The texts after `rows` are the queries."""
    offsets = np.cumsum([0, *map(len, texts)])
    states = np.empty((offsets[-1], 384), np.float32)
    for batch, batch_states in _hidden_states(texts):
        for number, state in zip(batch, batch_states, strict=True):
            states[offsets[number] : offsets[number + 1]] = state
    states = unit(states)
    _, axes = np.linalg.eigh(states.T @ states)
    vectors = unit(states @ axes[:, ::-1][:, :dimension])
    queries = vectors[offsets[rows] :].reshape(len(texts) - rows, -1, dimension)
    return Tokens(vectors[: offsets[rows]], offsets[: rows + 1], queries)


def generated(rows: int, dimension: int, rank: int) -> Vectors:
    """Clustered rows near a subspace of `rank` dimensions, as embeddings are."""
    random = np.random.default_rng(0)
    total, clusters, step = rows + QUERY_COUNT, 1000, 50_000
    centres = random.standard_normal((clusters, rank), np.float32)
    basis = random.standard_normal((rank, dimension), np.float32) / np.float32(rank**0.5)
    groups = random.integers(clusters, size=total)
    vectors = np.empty((total, dimension), np.float32)
    for start in range(0, total, step):
        latent = centres[groups[start : start + step]]
        latent += random.standard_normal(latent.shape, np.float32)
        noise = random.standard_normal((len(latent), dimension), np.float32)
        vectors[start : start + step] = latent @ basis + 0.1 * noise
    return Vectors(vectors[:rows], groups[:rows], vectors[rows:], groups[rows:])


@contextmanager
def _unpacked(*packages: str) -> Iterator[Path]:
    """Unpacks Debian packages into a temporary folder, which needs no root."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", *packages], cwd=folder, check=True)
        root = Path(folder) / "root"
        for package in sorted(Path(folder).glob("*.deb")):
            subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
        yield root


def _wordnet() -> list[_Sense]:
    senses = []
    with _unpacked("wordnet-base") as root:
        for part in ("noun", "verb", "adj", "adv"):
            for line in next(root.rglob(f"data.{part}")).read_text().splitlines():
                if not line.startswith(" "):  # The licence's lines are indented.
                    fields, gloss = line.split(), line.split("|", 1)[1].strip()
                    lemma = fields[4].split("(")[0].replace("_", " ")
                    senses.append(_Sense(lemma, gloss, int(fields[1])))
    return senses


def rows_and_queries(count: int, rows: int) -> tuple[Ints, Ints]:
    """Draws the queries at random and keeps up to `rows` of the rest, in their order."""
    order = np.random.default_rng(0).permutation(count)
    return np.sort(order[QUERY_COUNT : QUERY_COUNT + rows]), order[:QUERY_COUNT]


def _hold_out(vectors: Floats, groups: Ints, rows: int) -> Vectors:
    base, queries = rows_and_queries(len(vectors), rows)
    return Vectors(vectors[base], groups[base], vectors[queries], groups[queries])


def _large_photos(root: Path) -> list[Path]:
    return [
        path
        for path in sorted(root.rglob("*"))
        if path.suffix.lower() in (".jpg", ".jpeg")
        and not path.is_symlink()
        and path.stat().st_size > 300_000
    ]


def _sift_descriptors(path: Path) -> Floats:
    import cv2

    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise ValueError(f"{path} is not an image that OpenCV reads")
    scale = 2560 / max(image.shape)
    if scale < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    detector = cv2.SIFT.create(nfeatures=60_000, contrastThreshold=0.01)
    _, descriptors = detector.detectAndCompute(image, None)
    return np.empty((0, 128), np.float32) if descriptors is None else descriptors


def embed(sentences: list[str]) -> Floats:
    """Mean-pooled unit vectors."""
    vectors = np.empty((len(sentences), 384), np.float32)
    for batch, states in _hidden_states(_tokenize(sentences)):
        vectors[batch] = states.mean(axis=1)
    return unit(vectors)


def _tokenize(texts: list[str]) -> list[list[int]]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(TEXT_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    return [encoding.ids for encoding in tokenizer.compile().encode_batch(texts)]


def _hidden_states(tokens: list[list[int]]) -> Iterator[tuple[Ints, Floats]]:
    """The numbers of some texts of one length, so that none is padded, and their last states."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    model = onnxruntime.InferenceSession(hf_hub_download(TEXT_MODEL, "onnx/model.onnx"), options)
    lengths = np.array([len(ids) for ids in tokens])
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.array_split(rows, 1 + len(rows) * length // 1024):
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            yield batch, model.run(None, inputs)[0]
