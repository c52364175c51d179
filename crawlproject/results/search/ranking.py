"""Which pages answer a query, and in what order.

The first of these steps that finds a page gives the answer: every word; every word's beginning; every piece of a
compound such as ``apt-get``; some of the words, of which rare ones count most.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crawlproject.results.search.query import Term, loosened, pieces
from strategies.contract import Floats, Mask

MAX_SCORED = 10_000
"""BM25 reads every mention on a page. Of more matches, only the best by title and importance are given it."""

# The most that each signal adds to a score. BM25 adds up to 1.
TITLE = 2.0
IMPORTANCE = 0.5
ORDER = 0.25
COVERAGE = 10.0
VARIANT = 0.25
"""The share of its score that a page keeps when its canonical page matches too."""
_BM25 = "bm25(texts, 5, 3, 1)"  # a mention in the title, in a link to the page, and in its text


class Match(NamedTuple):
    page: int
    score: float
    terms: list[Term]
    """The terms that the page has."""
    missing: tuple[str, ...]


class Ranking:
    """Scores the pages that match a query. Its arrays are indexed by page id."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        rows = db.execute("SELECT id, importance, title_size FROM pages")
        pages = np.fromiter(rows, [("id", np.int64), ("importance", float), ("title_size", float)])
        self._size = 1 + int(db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()[0])
        self._live = np.zeros(self._size, bool)
        self._importance, self._title_size = np.zeros((2, self._size))
        self._live[pages["id"]] = True
        self._importance[pages["id"]], self._title_size[pages["id"]] = pages["importance"], pages["title_size"]

    def matches(self, terms: list[Term], wanted: int) -> Iterator[Match]:
        """Yield the pages with every term; failing that, with their prefixes or pieces; failing that, with any."""
        attempts: list[list[Term]] = []
        for attempt in (terms, loosened(terms), loosened(pieces(terms))):
            if attempt not in attempts:
                attempts.append(attempt)
                expression = " AND ".join(dict.fromkeys(term.expression for term in attempt))
                if (found := self._having("texts", expression)).any():
                    for page, score in self._ranked(attempt, expression, found, np.zeros(self._size), wanted):
                        yield Match(page, score, attempt, ())
                    return
        yield from self._partial(attempts[-1], wanted)

    def _partial(self, terms: list[Term], wanted: int) -> Iterator[Match]:
        """Yield the pages that have some of the terms. A rare term counts for more than a common one."""
        having = {term: self._having("texts", term.expression) for term in dict.fromkeys(terms)}
        rarity = {term: np.log(1 + self._live.sum() / pages.sum()) for term, pages in having.items() if pages.any()}
        if not rarity:
            return
        coverage = np.sum([having[term] * weight for term, weight in rarity.items()], axis=0) / sum(rarity.values())
        expression = " OR ".join(term.expression for term in rarity)
        for page, score in self._ranked(terms, expression, coverage > 0, COVERAGE * coverage, wanted):
            missing = dict.fromkeys(term.typed for term, pages in having.items() if not pages[page])
            yield Match(page, score, [term for term, pages in having.items() if pages[page]], tuple(missing))

    def _ranked(
        self, terms: Sequence[Term], expression: str, found: Mask, start: Floats, wanted: int
    ) -> Iterator[tuple[int, float]]:
        # A page of three times the average rank gets half, so that no hub wins by its rank alone.
        scores = start + TITLE * self._likeness(terms) ** 2 + IMPORTANCE * self._importance / (self._importance + 3)
        if len(terms) > 1:
            phrase = Term(tuple(token for term in terms for token in term.tokens), "", quoted=True)
            for table in ("titles", "texts"):
                scores += ORDER * self._having(table, phrase.expression)
        ids = _best(np.flatnonzero(found), scores)[: max(MAX_SCORED, wanted)]
        # The plus keeps FTS5 from running the query anew for each id.
        rows = self._db.execute(
            f"SELECT rowid, -{_BM25} FROM texts WHERE texts MATCH ? AND +rowid IN (SELECT value FROM json_each(?))",
            (expression, json.dumps(ids.tolist())),
        )
        text = np.fromiter(rows, [("id", np.int64), ("score", float)])
        scores[text["id"]] += text["score"] / text["score"].max()
        self._prefer_canonical_pages(ids, scores, start)
        return ((page, scores.item(page)) for page in _best(ids, scores).tolist())

    def _prefer_canonical_pages(self, ids: NDArray[np.intp], scores: Floats, start: Floats) -> None:
        """Give a canonical page the best score among the pages that name it, such as its old revisions, and lower them.

        It must match as much of the query as they do: a word that only an old revision has still finds that.
        """
        query = """SELECT variant.id, named.id FROM pages AS variant
            JOIN pages AS named ON named.shown_url = variant.canonical
            WHERE variant.id IN (SELECT value FROM json_each(?))"""
        matching = set(ids.tolist())
        own = scores.copy()
        for variant, named in self._db.execute(query, (json.dumps(ids.tolist()),)):
            if named in matching and start[named] >= start[variant]:
                scores[named] = max(scores[named], own[variant])
                scores[variant] = start[variant] + VARIANT * (own[variant] - start[variant])

    def _likeness(self, terms: Sequence[Term]) -> Floats:
        """Return Dice's coefficient of each title and the query: 1 if they have the same words."""
        shared = np.zeros(self._size)
        for term, times in Counter(terms).items():
            shared += self._having("titles", term.expression) * len(term.tokens) * times
        size = sum(len(term.tokens) for term in terms)
        likeness: Floats = 2 * np.minimum(shared, self._title_size) / (size + self._title_size)
        return likeness

    def _having(self, table: str, expression: str) -> Mask:
        query = f"SELECT json_group_array(rowid) FROM {table} WHERE {table} MATCH ?"  # far quicker than a row for each
        found = np.zeros(self._size, bool)
        found[json.loads(self._db.execute(query, (expression,)).fetchone()[0])] = True
        return found & self._live


def _best(ids: NDArray[np.intp], scores: Floats) -> NDArray[np.intp]:
    return ids[np.argsort(-scores[ids], kind="stable")]
