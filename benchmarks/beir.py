"""Reads a test collection in BEIR's layout, and scores rankings as `trec_eval` does."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class LayoutError(ValueError):
    """A folder is not in BEIR's layout."""


@dataclass(frozen=True)
class Collection:
    """Texts by their ids. Only queries that have a relevant document are kept."""

    documents: dict[str, str]
    queries: dict[str, str]
    grades: dict[str, dict[str, int]]  # for each query, the positive grades of documents


def read(folder: Path, split: str = "test") -> Collection:
    """Reads corpus.jsonl, queries.jsonl and qrels/`split`.tsv."""
    judgements = folder / "qrels" / f"{split}.tsv"
    splits = sorted(path.stem for path in folder.glob("qrels/*.tsv"))
    if splits and split not in splits:
        raise LayoutError(f"{folder} has no split {split!r}, but has {', '.join(splits)}")
    grades = _read_grades(judgements)
    queries = _read_texts(folder / "queries.jsonl")
    for query in grades:
        if query not in queries:
            raise LayoutError(f"{judgements} judges the query {query!r}, which queries.jsonl lacks")
    judged = {query: text for query, text in queries.items() if query in grades}
    return Collection(_read_texts(folder / "corpus.jsonl"), judged, grades)


def ndcg(ranking: Sequence[str], grades: Mapping[str, int], k: int) -> float:
    """Normalised discounted cumulative gain. A document's gain is its grade."""
    gains = [grades.get(document, 0) for document in ranking[:k]]
    return _discounted(gains) / _discounted(sorted(grades.values(), reverse=True)[:k])


def recall(ranking: Sequence[str], grades: Mapping[str, int], k: int) -> float:
    return len(grades.keys() & ranking[:k]) / len(grades)


def _discounted(gains: Sequence[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())
    except OSError as error:
        raise LayoutError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LayoutError(f"{path} is not UTF-8") from None


def _read_texts(path: Path) -> dict[str, str]:
    """A title, if there is one, comes before its text."""
    texts = {}
    for number, line in _lines(path):
        try:
            record = json.loads(line)
            key = str(record["_id"])
            text = " ".join([record.get("title") or "", record["text"] or ""]).strip()
        except (ValueError, KeyError, TypeError):
            raise LayoutError(
                f"{path}, line {number}: expected a JSON object with an _id and a text"
            ) from None
        if key in texts:
            raise LayoutError(f"{path}, line {number}: the _id {key!r} is repeated")
        texts[key] = text
    if not texts:
        raise LayoutError(f"{path} is empty")
    return texts


def _read_grades(path: Path) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = {}
    for number, line in _lines(path):
        fields = line.strip().split("\t")
        if number == 1 and len(fields) == 3 and fields[2].isalpha():
            continue  # the headings
        try:
            query, document, score = fields
            grade = int(score)
        except ValueError:
            raise LayoutError(
                f"{path}, line {number}: expected a query's id, a document's id and an integer, "
                "with tabs between them"
            ) from None
        if grade > 0:
            grades.setdefault(query, {})[document] = grade
    if not grades:
        raise LayoutError(f"{path} judges no document relevant")
    return grades
