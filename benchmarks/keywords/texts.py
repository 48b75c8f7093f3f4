"""More texts, and queries, from WordNet's glosses."""

import re

import numpy as np

from benchmarks.recipes import QUERY_COUNT


def multiplied(texts: list[str], times: int) -> list[str]:
    """The texts, then copies in which each first half is joined to a random second half.

    Every word is `times` as frequent, but the rows differ, so their scores do not tie as those of
    plain copies would. Unlike in real text, the vocabulary does not grow.
    """
    words = [text.split() for text in texts]
    firsts = [" ".join(each[: len(each) // 2]) for each in words]
    seconds = [" ".join(each[len(each) // 2 :]) for each in words]
    random, result = np.random.default_rng(0), list(texts)
    for _ in range(times - 1):
        pairs = zip(firsts, random.permutation(len(texts)), strict=True)
        result += [f"{first} {seconds[other]}".strip() for first, other in pairs]
    return result


def drawn(texts: list[str], count: int) -> list[str]:
    """Up to `count` of the texts, at random and in their order."""
    kept = np.random.default_rng(0).permutation(len(texts))[:count]
    return [texts[number] for number in np.sort(kept)]


def example_sentences(glosses: list[str]) -> list[str]:
    quoted = [sentence for gloss in glosses for sentence in re.findall('"([^"]+)"', gloss)]
    return drawn(quoted, QUERY_COUNT)
