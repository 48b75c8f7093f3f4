"""BM25 as a textbook has it, in NumPy, and texts to try it on."""

import re

import numpy as np
import Stemmer

STOP_WORDS = {"the", "of", "a"}  # the only ones among WORDS
_STEMS = ["wing", "heat", "flow", "shock", "layer", "boundary", "run", "jet", "plate", "mach"]
WORDS = [*sorted(STOP_WORDS), *_STEMS, "wings", "heated", "Heating", "flows", "RUNNING"]
WORDS += [f"w{i}" for i in range(300)]
_STEMMER = Stemmer.Stemmer("english")


def random_words(random, count):
    """With Zipf's frequencies."""
    shares = 1 / np.arange(1, len(WORDS) + 1)
    return [WORDS[i] for i in random.choice(len(WORDS), count, p=shares / shares.sum())]


def random_texts(random, count):
    """Mostly short; a few are long, empty or null."""
    lengths = random.choice([0, 1, 3, 8, 15, 200], count, p=[0.02, 0.1, 0.3, 0.4, 0.17, 0.01])
    words = np.split(np.array(random_words(random, lengths.sum())), lengths.cumsum()[:-1])
    return [None if random.random() < 0.02 else " ".join(some) for some in words[:count]]


def terms_at(text):
    """The term at each position that has one."""
    words = enumerate(re.findall("[a-z0-9]+", text.lower()))
    return {i: _STEMMER.stemWord(word) for i, word in words if word not in STOP_WORDS}


class Corpus:
    def __init__(self, texts):
        self.rows = [terms_at(text or "") for text in texts]
        self.count = sum(text is not None for text in texts)
        self.lengths = np.array([len(row) for row in self.rows])
        self.frequencies = {}
        for i, row in enumerate(self.rows):
            for term in row.values():
                if term not in self.frequencies:
                    self.frequencies[term] = np.zeros(len(texts))
                self.frequencies[term][i] += 1

    def scores(self, query):
        """Of each row; 0 if it does not match."""
        scores = np.zeros(len(self.rows))
        for term in terms_at(query).values():
            if (tf := self.frequencies.get(term)) is not None:
                having = np.count_nonzero(tf)
                idf = np.log(1 + (self.count - having + 0.5) / (having + 0.5))
                relative = self.lengths / (self.lengths.sum() / self.count)
                scores += idf * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * relative))
        for phrase in map(terms_at, re.findall('"(.*?)"', query)):
            for i in np.flatnonzero(scores):
                scores[i] *= not phrase or _has_phrase(self.rows[i], phrase)
        return scores


def _has_phrase(row, phrase):
    starts = (position - min(phrase) for position in row)
    return any(all(row.get(s + i) == term for i, term in phrase.items()) for s in starts)


def random_query(random):
    words = random_words(random, random.choice([1, 2, 3, 5, 12]))
    if random.random() < 0.3:
        words.append('"' + " ".join(random_words(random, random.integers(1, 4))) + '"')
    return " ".join(words)


def assert_best(table, row_ids, scores, k):
    """`table` has the k best of the rows, which are in order of their ids, with their scores."""
    found, given = table["_rowid"].to_numpy(), table["_score"].to_numpy()
    assert np.isin(found, row_ids).all()
    np.testing.assert_allclose(given, scores[np.searchsorted(row_ids, found)], rtol=1e-5)
    np.testing.assert_allclose(given, np.sort(scores[scores > 0])[::-1][:k], rtol=1e-5)
    keys = list(zip(-given, found, strict=True))
    assert keys == sorted(set(keys))
