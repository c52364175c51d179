"""Fits the model that chooses a page's main text, on the labelled pages in ``CRAWL_TEST_DATA``.

``python -m benchmarks.fit_main_text`` writes model.npz, and needs the ``bench`` extra. With ``--cross-validate``
it writes nothing, and scores each page with a model that was fitted without any page of its domain.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import lightgbm
import numpy as np
import tldextract
from scipy import optimize, sparse, special

from benchmarks import labelled_pages, rig
from benchmarks.labelled_pages import LabelledPage, words
from crawlproject.formats.html.main import features, model, page, roles
from crawlproject.formats.html.main.model import Model, Trees, Vocabulary
from crawlproject.formats.html.main.outline import Outline
from crawlproject.formats.html.tree import Tree

OUTER_FOLDS = 5
INNER_FOLDS = 3
BLOCKS_PER_PAGE = 100
MIN_DOMAINS = 8  # A term that fewer sites use says nothing about the next site.
PENALTY = 0.5
DEPTH = 6
ROUNDS = (100, 100)
BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.08,
    "max_depth": DEPTH,
    "num_leaves": 40,
    "min_data_in_leaf": 100,
    "lambda_l2": 50,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}

_split_host = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


@dataclass
class Example:
    """A page, with a sample of its blocks to learn from."""

    domain: str
    outline: Outline
    layout: list
    sample: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def fold(self, folds: int) -> int:
        return fold_of(self.domain, folds)

    @property
    def is_foreign(self) -> bool:
        """Whether its words are withheld. The pages are English, and the trees must also do without known words."""
        return fold_of(self.domain, 4) == 0


def domain_of(source: LabelledPage) -> str:
    return _split_host(source.url).domain.lower()


def fold_of(domain: str, folds: int) -> int:
    return zlib.crc32(domain.encode()) % folds


def label(texts: list[str], main_text: str) -> np.ndarray:
    """Return the share of each block's words that is main text. Long runs match first, and no word matches twice."""
    blocks, wanted = [words(text) for text in texts], words(main_text)
    found = [word for block in blocks for word in block]
    matched, used = bytearray(len(found)), bytearray(len(wanted))
    for length in (24, 8, 4):
        places = defaultdict(list)
        for place in range(len(wanted) - length + 1):
            if not any(used[place : place + length]):
                places[tuple(wanted[place : place + length])].append(place)
        for start in range(len(found)):
            if matched[start] or any(matched[start : start + length]):
                continue
            free = (p for p in places.get(tuple(found[start : start + length]), ()) if not any(used[p : p + length]))
            here, there = start, next(free, len(wanted))
            while here < len(found) and there < len(wanted) and found[here] == wanted[there]:
                if matched[here] or used[there]:
                    break
                matched[here] = used[there] = 1
                here, there = here + 1, there + 1

    # What is left are lines too short for a run, such as names and prices.
    short_lines, place = Counter(), 0
    for line in map(words, main_text.splitlines()):
        if line and not any(used[place : place + len(line)]):
            short_lines[tuple(line)] += 1
        place += len(line)
    copies = Counter(map(tuple, blocks))
    labels, place = [], 0
    for block in map(tuple, blocks):
        share = sum(matched[place : place + len(block)]) / max(len(block), 1)
        labels.append(max(share, min(short_lines[block] / copies[block], 1)))
        place += len(block)
    return np.array(labels)


def example(source: LabelledPage) -> Example | None:
    """Return what a page teaches, or ``None`` if most of its labelled text is not in its HTML."""
    tree = Tree(source.body, source.url, labelled_pages.CONTENT_TYPE)
    outline = Outline(page.clean_copy(tree))
    if not outline.texts:
        return None
    labels = label(outline.texts, source.main_text)
    counts = np.array([len(words(text)) for text in outline.texts])
    wanted = len(words(source.main_text))
    if (labels * counts).sum() <= wanted / 2:
        return None
    # A block weighs what it does to its page's F1. Headings are short, but matter to readers.
    weights = np.minimum((counts + 2) / (wanted + 100), 0.2) * (counts > 0)
    odds = np.minimum(BLOCKS_PER_PAGE * np.sqrt(weights) / np.sqrt(weights).sum(), 1)
    sample = np.flatnonzero(np.random.default_rng(zlib.crc32(source.body)).random(len(odds)) < odds)
    layout = list(np.array(features.of_layout(outline, page.declared(tree)), np.float32))
    outline.elements, outline.nodes = [], []  # They would keep every page in memory.
    return Example(domain_of(source), outline, layout, sample, labels[sample], weights[sample] / odds[sample])


def name_terms(example: Example) -> list[Counter]:
    """Return for each sampled block how much each sign counts in the names of it and its ancestors."""
    paths = [Counter()]
    for name, parent in zip(example.outline.names, example.outline.parents, strict=True):
        path = paths[parent + 1].copy() if len(paths) > 1 else Counter()
        for sign in roles.signs(name):
            path[sign] += len(roles.signs(name)) ** -0.5
        paths.append(path)
    return [paths[block + 1] for block in example.outline.blocks[example.sample]]


def text_terms(example: Example) -> list[Counter]:
    """Return for each sampled block how much each of its opening words counts."""
    openings = (model.opening_words(example.outline.texts[block]) for block in example.sample)
    return [Counter({word: n / len(opening) ** 0.5 for word, n in Counter(opening).items()}) for opening in openings]


class Terms:
    """The terms of all sampled blocks, as a sparse matrix."""

    def __init__(self, examples: list[Example], terms_of) -> None:
        numbers, columns, values, starts = {}, [], [], [0]
        self.rows, self.by_domain = {}, defaultdict(set)
        for example in examples:
            self.rows[id(example)] = np.arange(len(example.sample)) + len(starts) - 1
            for terms in terms_of(example):
                found = [numbers.setdefault(term, len(numbers)) for term in terms]
                self.by_domain[example.domain].update(found)
                columns += found
                values += terms.values()
                starts.append(len(columns))
        self.terms = list(numbers)
        self.matrix = sparse.csr_array((values, columns, starts))

    def fit(self, examples: list[Example]) -> dict[str, float]:
        """Return the terms' weights in a logistic regression on these pages."""
        domains = Counter(term for domain in {e.domain for e in examples} for term in self.by_domain[domain])
        common = sorted(term for term, count in domains.items() if count >= MIN_DOMAINS)
        matrix = self.matrix[np.concatenate([self.rows[id(e)] for e in examples])][:, common]
        labels, weights = targets(examples)

        def loss(parameters):
            bias, slopes = parameters[0], parameters[1:]
            scores = matrix @ slopes + bias
            errors = weights * (special.expit(scores) - labels)
            value = weights @ (np.logaddexp(0, scores) - labels * scores) + PENALTY * slopes @ slopes / 2
            return value, np.concatenate(([errors.sum()], errors @ matrix + PENALTY * slopes))

        best = optimize.minimize(loss, np.zeros(len(common) + 1), jac=True, method="L-BFGS-B", options={"maxiter": 40})
        return {self.terms[term]: round(weight, 3) for term, weight in zip(common, best.x[1:].tolist(), strict=True)}


def targets(examples: list[Example]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([e.labels for e in examples]), np.concatenate([e.weights for e in examples])


def fit_trees(examples: list[Example], columns: dict[int, list], rounds: int) -> Trees:
    rows = np.concatenate([np.array(columns[id(e)], np.float32).T[e.sample] for e in examples])
    labels, weights = targets(examples)
    booster = lightgbm.train(BOOSTING, lightgbm.Dataset(rows, labels, weight=weights / weights.mean()), rounds)
    nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    roots, table = range(len(nodes)), []
    for number, node in enumerate(nodes):  # The list grows as we go.
        if "leaf_value" in node:
            table.append((0, np.inf, number, node["leaf_value"]))
        else:
            table.append((node["split_feature"], min(node["threshold"], 1e30), len(nodes), 0))
            nodes += [node["left_child"], node["right_child"]]
    feature, threshold, left, value = zip(*table, strict=True)
    return Trees(
        np.int32(roots), np.int32(feature), np.float32(threshold), np.int32(left), np.float32(value), np.int32(DEPTH)
    )


def fit(examples: list[Example], signs: Terms, openings: Terms) -> Model:
    """Return the model for these pages. Each step learns from what the one before says of domains new to it."""
    splits = [
        ([e for e in examples if e.fold(INNER_FOLDS) != fold], [e for e in examples if e.fold(INNER_FOLDS) == fold])
        for fold in range(INNER_FOLDS)
    ]
    first, second = {}, {}
    for seen, unseen in splits:
        vocabulary = Vocabulary(signs.fit(seen), openings.fit(seen))
        for e in unseen:
            texts = vocabulary.score_texts(e.outline) * (not e.is_foreign)
            first[id(e)] = e.layout + features.of_vocabulary(e.outline, vocabulary.score_names(e.outline), texts)
    for seen, unseen in splits:
        trees = fit_trees(seen, first, ROUNDS[0])
        for e in unseen:
            second[id(e)] = first[id(e)] + features.of_first_guess(e.outline, trees.chances(first[id(e)]))
    vocabulary = Vocabulary(signs.fit(examples), openings.fit(examples))
    return Model(vocabulary, fit_trees(examples, first, ROUNDS[0]), fit_trees(examples, second, ROUNDS[1]))


def cross_validate(data: Path, examples: list[Example], signs: Terms, openings: Terms) -> None:
    models = [fit([e for e in examples if e.fold(OUTER_FOLDS) != n], signs, openings) for n in range(OUTER_FOLDS)]
    scores = defaultdict(list)
    for source in labelled_pages.read(data):
        with patch.object(model, "shipped", return_value=models[fold_of(domain_of(source), OUTER_FOLDS)]):
            score = labelled_pages.f1(labelled_pages.our_text(source), source.main_text)
        scores[source.type].append(score)
        scores["all"].append(score)
    for kind, values in sorted(scores.items()):
        print(f"{kind:14} {len(values):5} pages  F1 {mean(values):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_main_text", description=__doc__)
    parser.add_argument("--cross-validate", action="store_true")
    options = parser.parse_args()
    data = rig.data()
    examples = [found for source in labelled_pages.read(data) if (found := example(source))]
    signs, openings = Terms(examples, name_terms), Terms(examples, text_terms)
    if options.cross_validate:
        cross_validate(data, examples, signs, openings)
    else:
        np.savez_compressed(Path(model.__file__).with_suffix(".npz"), **fit(examples, signs, openings).arrays())


if __name__ == "__main__":
    main()
