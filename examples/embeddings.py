"""Two small sentence embedding models and some documents, for the other examples.

    pip install huggingface_hub onnxruntime safetensors tokenizers

Each model is downloaded at its first use, and is a function from a text to a vector.
"""

import importlib
import inspect
from collections.abc import Iterator

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODULES = "calendar glob gzip heapq json math os os.path random re shutil statistics textwrap time"


def documents() -> Iterator[dict[str, str]]:
    """The `module`, `name` and `summary` of public functions in Python's standard library."""
    for module in MODULES.split():
        for name, function in inspect.getmembers(
            importlib.import_module(module), inspect.isroutine
        ):
            if function.__doc__ and not name.startswith("_"):
                summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
                yield {"module": module, "name": name, "summary": summary}


class Model:
    def __init__(self, repository: str) -> None:
        tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
        tokenizer.padding = None
        self._encoder = tokenizer.compile()

    def __call__(self, text: str) -> np.ndarray:
        ids = np.array(self._encoder.encode_batch([text])[0].ids, np.int64)
        return self._token_vectors(ids).mean(axis=0)

    def _token_vectors(self, ids: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class MiniLM6(Model):
    """all-MiniLM-L6-v2, on ONNX Runtime."""

    def __init__(self, repository: str = "Xenova/all-MiniLM-L6-v2") -> None:
        super().__init__(repository)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one short text is too little to share
        path = hf_hub_download(repository, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(path, options)

    def _token_vectors(self, ids: np.ndarray) -> np.ndarray:
        ones, zeros = np.ones_like(ids[None]), np.zeros_like(ids[None])
        inputs = {"input_ids": ids[None], "attention_mask": ones, "token_type_ids": zeros}
        return self._session.run(None, inputs)[0][0]


class MiniLM12(Model):
    """all-MiniLM-L12-v2, a BERT, in NumPy so that the examples need no PyTorch."""

    LAYERS, HEADS = 12, 12

    def __init__(self, repository: str = "sentence-transformers/all-MiniLM-L12-v2") -> None:
        super().__init__(repository)
        self._weights = load_file(hf_hub_download(repository, "model.safetensors"))

    def _token_vectors(self, ids: np.ndarray) -> np.ndarray:
        x = self._weights["embeddings.word_embeddings.weight"][ids]
        x += self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._normalize(x, "embeddings")
        for layer in (f"encoder.layer.{i}" for i in range(self.LAYERS)):
            x += self._linear(self._attend(x, layer), f"{layer}.attention.output.dense")
            x = self._normalize(x, f"{layer}.attention.output")
            y = self._linear(x, f"{layer}.intermediate.dense")
            y *= 0.5 + 0.5 * np.tanh((2 / np.pi) ** 0.5 * y * (1 + 0.044715 * y * y))  # GELU
            x = self._normalize(x + self._linear(y, f"{layer}.output.dense"), f"{layer}.output")
        return x

    def _attend(self, x: np.ndarray, layer: str) -> np.ndarray:
        query, key, value = (
            self._linear(x, f"{layer}.attention.self.{part}")
            .reshape(len(x), self.HEADS, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        return (shares @ value / shares.sum(axis=2, keepdims=True)).swapaxes(0, 1).reshape(x.shape)

    def _linear(self, x: np.ndarray, name: str) -> np.ndarray:
        return x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-12)
        name += ".LayerNorm"
        return x * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
