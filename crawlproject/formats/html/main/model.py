"""Gives each block its chance of being main text. ``benchmarks/fit_main_text.py`` fits the numbers in model.npz.

They are fitted on the development split of WCXB (Murrough Foley, 2026, CC-BY-4.0), whose labels were drafted by a model
and reviewed by people. Nearly all its pages are in English.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import resources
from itertools import repeat
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.formats.html.main import features, roles
from crawlproject.formats.html.main.outline import Floats, Indexes, Outline
from crawlproject.formats.html.main.page import Declared

BATCH = 128  # blocks that go through the trees at once; more would not fit the cache

_WORD = re.compile(r"[^\W\d_]+|[©$€£%|@]")


def opening_words(text: str) -> list[str]:
    """Return a block's first words, which tell "Share this" or "All rights reserved" from content."""
    return _WORD.findall(text[:40].lower())


class Vocabulary:
    """How much each part of an element's name, and each word that opens a block, speaks for main text."""

    def __init__(self, signs: Mapping[str, float], words: Mapping[str, float]) -> None:
        self.signs = signs
        self.words = words
        self._score_name = lru_cache(roles.CACHED_NAMES)(lambda name: _score(roles.signs(name), signs))

    def score_names(self, outline: Outline) -> Floats:
        return np.array(list(map(self._score_name, outline.names)))

    def score_texts(self, outline: Outline) -> Floats:
        scores = {text: _score(opening_words(text), self.words) for text in set(outline.texts)}
        return np.array([scores[text] for text in outline.texts])


def _score(terms: tuple[str, ...] | list[str], weights: Mapping[str, float]) -> float:
    if not terms:
        return 0.0
    return sum(map(weights.get, terms, repeat(0.0))) / sqrt(len(terms))


class Trees(NamedTuple):
    """Gradient-boosted decision trees, as arrays with a row for each node."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    """Infinite in a leaf."""
    left: NDArray[np.int32]
    """The node for values up to the threshold; the next node is for the others. A leaf leads to itself."""
    value: NDArray[np.float32]
    depth: NDArray[np.int32]

    def chances(self, columns: list[Floats]) -> Floats:
        """Return each block's chance, given its features."""
        rows = np.array(columns, np.float32).T
        feature, left = self.feature.astype(np.intp), self.left.astype(np.intp)
        scores = [self._scores(rows[start : start + BATCH], feature, left) for start in range(0, len(rows), BATCH)]
        return np.asarray(1 / (1 + np.exp(-np.concatenate(scores))))

    def _scores(self, rows: NDArray[np.float32], feature: Indexes, left: Indexes) -> Floats:
        """Walk all rows down all trees, one level at a time."""
        values = rows.ravel()
        starts = np.arange(0, rows.size, rows.shape[1])[:, None]
        nodes = self.roots.astype(np.intp)[None, :]
        for _ in range(int(self.depth)):
            tested = values.take(starts + feature.take(nodes, mode="wrap"), mode="wrap")  # the quickest mode
            nodes = left.take(nodes, mode="wrap") + (tested > self.threshold.take(nodes, mode="wrap"))
        return np.asarray(self.value.take(nodes).sum(axis=1, dtype=float))


class Model(NamedTuple):
    """Two rounds of trees. The second sees what the first made of a block's neighbours and containers."""

    vocabulary: Vocabulary
    first: Trees
    second: Trees

    def chances(self, outline: Outline, declared: Declared) -> Floats:
        """Return each block's chance of being main text."""
        names, texts = self.vocabulary.score_names(outline), self.vocabulary.score_texts(outline)
        columns = features.of_layout(outline, declared) + features.of_vocabulary(outline, names, texts)
        guess = self.first.chances(columns)
        return self.second.chances(columns + features.of_first_guess(outline, guess))

    def arrays(self) -> dict[str, Any]:
        """Return the model as the plain arrays that model.npz holds."""
        arrays = {}
        for name, weights in (("signs", self.vocabulary.signs), ("words", self.vocabulary.words)):
            arrays[name] = np.array(list(weights))
            arrays[f"{name}_weights"] = np.array(list(weights.values()), np.float32)
        for name, trees in (("first", self.first), ("second", self.second)):
            arrays |= {f"{name}_{field}": array for field, array in trees._asdict().items()}
        return arrays


@cache
def shipped() -> Model:
    """Return the model that comes with the package."""
    with resources.files(__package__).joinpath("model.npz").open("rb") as file, np.load(file) as arrays:
        signs, words = (
            dict(zip(arrays[name].tolist(), arrays[f"{name}_weights"].tolist(), strict=True))
            for name in ("signs", "words")
        )
        first, second = (Trees(*(arrays[f"{name}_{field}"] for field in Trees._fields)) for name in ("first", "second"))
    return Model(Vocabulary(signs, words), first, second)
