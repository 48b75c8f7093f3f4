"""What the tests of the vector stores share. Import it before LangChain or LlamaIndex."""

import os
import zlib

import numpy as np
import pytest
import pytest_socket

for prefix in ("LANGCHAIN", "LANGSMITH"):
    os.environ[f"{prefix}_TRACING"] = os.environ[f"{prefix}_TRACING_V2"] = "false"
os.environ["OTEL_SDK_DISABLED"] = "true"
# With these set, LlamaIndex would download the data that its wheel already has.
for name in ("NLTK_DATA", "TIKTOKEN_CACHE_DIR"):
    os.environ.pop(name, None)

TEXTS = [
    "heated wings bend in fast air",
    "heated wings bend in fast air today",
    "cold wings stay stiff",
    "a recipe for apple pie",
    "part XK42 is out of stock",
]

AWKWARD = [
    "",
    "0",
    "a.b",
    "it's",
    'a"b',
    "`a`",
    "a\\",
    "?",
    ":a",
    "{}",
    "%_",
    "é\0\n",
    "x') OR ('1",
]


def embed(text):
    """Texts that share words are near each other. Part numbers count for nothing."""
    vector = np.full(64, 0.01)
    for word in text.split():
        if word.isalpha():
            vector += np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)
    return vector.tolist()


def cosine(a, b):
    a, b = embed(a), embed(b)
    return np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.fixture(autouse=True)
def no_network(request):
    """Fails a test in which Python opens a socket, unless it is one of S3."""
    if "minio" not in request.fixturenames:
        pytest_socket.disable_socket(allow_unix_socket=True)  # an event loop needs a pair
    yield
    pytest_socket.enable_socket()
