"""Semantic search over the docstrings of Python's standard library.

    pip install huggingface_hub onnxruntime tokenizers
    python examples/semantic_search.py "erase a folder and everything in it"

The first run downloads a small sentence embedding model.
"""

import importlib
import inspect
import sys
import tempfile

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import pilum

MODEL = "Xenova/all-MiniLM-L6-v2"
MODULES = "calendar glob gzip heapq json math os os.path random re shutil statistics textwrap time"


class Embedder:
    def __init__(self):
        tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        tokenizer.padding = None
        self._encoder = tokenizer.compile()
        self._model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def __call__(self, text):
        ids = np.array([self._encoder.encode_batch([text])[0].ids], np.int64)
        ones, zeros = np.ones_like(ids), np.zeros_like(ids)
        inputs = {"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}
        return self._model.run(None, inputs)[0][0].mean(axis=0)


def documents(embed):
    """One row for each public function. Pilum takes them from the generator as they come."""
    for module in MODULES.split():
        for name, function in inspect.getmembers(
            importlib.import_module(module), inspect.isroutine
        ):
            if function.__doc__ and not name.startswith("_"):
                summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
                yield {"module": module, "name": name, "summary": summary, "vector": embed(summary)}


def show(title, table):
    print(title)
    for row in table.to_pylist():
        print(f"  {row['_distance']:.3f}  {row['module']}.{row['name']}: {row['summary'][:70]}")


def main(question):
    embed = Embedder()
    with tempfile.TemporaryDirectory() as folder:
        ds = pilum.write_dataset(documents(embed), f"{folder}/functions")
        ds.create_index("vector", metric="cosine")
        query = embed(question)
        show(f"Nearest of {ds.count_rows()} functions:", ds.search(query, k=3))
        show("In the os module:", ds.search(query, k=3, filter="module = ?", params=["os"]))


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "erase a folder and everything in it")
