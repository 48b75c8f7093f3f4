"""Semantic search over the docstrings of Python's standard library.

    pip install huggingface_hub onnxruntime safetensors tokenizers
    python examples/semantic_search.py "erase a folder and everything in it"

The first run downloads a small sentence embedding model.
"""

import sys
import tempfile

from embeddings import MiniLM6, documents

import pilum


def show(title, table):
    print(title)
    for row in table.to_pylist():
        print(f"  {row['_distance']:.3f}  {row['module']}.{row['name']}: {row['summary'][:70]}")


def main(question):
    embed = MiniLM6()
    rows = (row | {"vector": embed(row["summary"])} for row in documents())
    with tempfile.TemporaryDirectory() as folder:
        ds = pilum.write_dataset(rows, f"{folder}/functions")  # takes them as they come
        ds.create_index("vector", metric="cosine")
        query = embed(question)
        show(f"Nearest of {ds.count_rows()} functions:", ds.search(query, k=3))
        show("In the os module:", ds.search(query, k=3, filter="module = ?", params=["os"]))


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "erase a folder and everything in it")
