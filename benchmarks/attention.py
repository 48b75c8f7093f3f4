"""The keys and queries of GPT-2's attention heads, by a forward pass in NumPy."""

import numpy as np

from benchmarks.arrays import Floats

MODEL = "openai-community/gpt2"
CONTEXT = 512  # tokens that see each other
_HEADS, _HEAD_SIZE = 12, 64


def keys_and_queries(text: str, tokens: int, layer: int) -> tuple[Floats, Floats]:
    """For the first `tokens` of the text, both as (heads, tokens, 64)."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    ids = tokenizer.compile().encode_batch([text])[0].ids
    contexts = np.reshape(ids[: tokens - tokens % CONTEXT], (-1, CONTEXT))
    keys, queries = [], []
    for context in contexts:
        state = weights["wte.weight"][context] + weights["wpe.weight"][:CONTEXT]
        for earlier in range(layer):
            state = _block(state, weights, f"h.{earlier}")
        query, key, _ = _project(state, weights, f"h.{layer}")
        keys.append(key)
        queries.append(query)
    return np.concatenate(keys, axis=1), np.concatenate(queries, axis=1)


def _block(state: Floats, weights: dict[str, Floats], name: str) -> Floats:
    query, key, value = _project(state, weights, name)
    scores = query @ key.swapaxes(1, 2) / np.float32(_HEAD_SIZE**0.5)
    scores += np.triu(np.full((CONTEXT, CONTEXT), -np.inf, np.float32), 1)
    shares = np.exp(scores - scores.max(axis=2, keepdims=True))
    mixed = (shares @ value / shares.sum(axis=2, keepdims=True)).swapaxes(0, 1)
    state = state + _linear(mixed.reshape(CONTEXT, -1), weights, f"{name}.attn.c_proj")
    wide = _linear(_normalize(state, weights, f"{name}.ln_2"), weights, f"{name}.mlp.c_fc")
    wide *= 0.5 + 0.5 * np.tanh((2 / np.pi) ** 0.5 * wide * (1 + 0.044715 * wide * wide))  # GELU
    return state + _linear(wide, weights, f"{name}.mlp.c_proj")


def _project(state: Floats, weights: dict[str, Floats], name: str) -> Floats:
    """Queries, keys and values, as (3, heads, tokens, 64)."""
    joined = _linear(_normalize(state, weights, f"{name}.ln_1"), weights, f"{name}.attn.c_attn")
    return joined.reshape(CONTEXT, 3, _HEADS, _HEAD_SIZE).transpose(1, 2, 0, 3)


def _linear(rows: Floats, weights: dict[str, Floats], name: str) -> Floats:
    return rows @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _normalize(rows: Floats, weights: dict[str, Floats], name: str) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    scaled: Floats = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5)
    return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]
