"""Learns which URL templates yield content or items, so that :mod:`strategies.selection.auto` fetches those first.

The templates are the arms of a bandit, as the groups of links are in Gauquier et al. (EDBT 2026).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from strategies.contract import Floats, Graph, Ids, Page
from strategies.selection.blocks import OfIds, Subset, Subsets, blocks, float_type
from strategies.selection.groups import Groups, text_hash
from strategies.templates import url_template

NUMBERS = {"template": "u4", "parameters": "u1", "outcome": "u1"}

NOVEL, NOT_NOVEL, ITEMS, NO_ITEMS = 1, 2, 4, 8
"""The bits of ``outcome``. It is 0 for a page of which nothing is known."""

WEIGHT = 15.0
"""The power of a template's yield in a score. It must outweigh the votes that a link in every page's menu has."""
PARAMETER_PENALTY = 15.0
"""For each query parameter. It never fades, since every old revision of a page looks new."""
MAX_PARAMETERS = 4
UNTRIED_PAGES = 2
"""A template starts as if this many of its pages had yielded."""
LISTING_CREDIT = 0.5
"""The most that a page earns for leading to others. Below ``ENOUGH``, so that content goes before more lists."""
FULL_LISTING = 5
"""It earns that much by showing this many new URLs of a template that always yields."""
ENOUGH = 0.7
"""Templates that yield at least this often are equal, so that importance alone orders a site without junk."""
MAX_REMEMBERED = 200
"""How many templates' bonuses are kept in the strategy's state, which is written at every commit."""


def describe(url: str) -> dict[str, float]:
    """Return the numbers that a URL's text gives."""
    template = url_template(url)
    query = template.partition("?")[2]
    parameters = query.count("&") + 1 if query else 0
    return {"template": text_hash(template), "parameters": min(parameters, MAX_PARAMETERS)}


def outcome(page: Page) -> int:
    """Return the bits that say what a page has yielded."""
    if page.is_redirect and page.new.any():  # its target will tell
        return 0
    bits = 0
    if page.is_novel is not None:
        bits |= NOVEL if page.is_novel else NOT_NOVEL
    if page.items is not None:
        bits |= ITEMS if page.items else NO_ITEMS
    return bits


class Bonuses(NamedTuple):
    """What is added to the logarithm of a score: 0 for the best template that has URLs waiting at its site."""

    by_url: Floats
    by_template: Mapping[str, float]
    """For the largest templates, by their hashes. It scores the URLs that are found before the next re-ranking."""


def bonuses(graph: Graph, urls: Subsets) -> Bonuses | None:
    """Return each URL's bonus, or ``None`` if no page's outcome is known, as on a bare link graph."""
    outcomes = graph._read_once("outcome")
    # A spider that yields items is run for those.
    good, bad = (ITEMS, NO_ITEMS) if (outcomes & ITEMS).any() else (NOVEL, NOT_NOVEL)
    judged = Subset(len(graph), lambda block: outcomes[block] & (good | bad) > 0)
    if not judged:
        return None
    templates, sites = Groups.by_hash(graph, "template"), Groups.by_site(graph)
    by_url = _Yields(graph, urls.known, templates, judged, lambda ids: outcomes[ids] & good > 0).bonuses(sites)
    # Sites compete by importance, so that one with all its content in the query doesn't starve.
    best = sites.maxima(urls.waiting, by_url.take)
    for block in blocks(len(graph)):
        by_url[block] -= best.take(sites.of[block])
    examples = _examples_of_largest(templates, urls.known)
    rows = zip(graph._read_once("template")[examples].tolist(), by_url[examples].tolist(), strict=True)
    return Bonuses(by_url, {str(template): round(bonus, 2) for template, bonus in rows})


def factors(page: Page, links: Ids, by_template: Mapping[str, float] | None) -> Floats | float:
    """Return what turns the bonus in a page's score into those of its links, between two re-rankings."""
    if by_template is None:
        return 1.0
    template, parameters = page._numbers["template"].item, page._numbers["parameters"].item

    def bonus(url_id: int) -> float:
        return by_template.get(str(template(url_id)), -PARAMETER_PENALTY * parameters(url_id))

    own = bonus(page.id)
    differences = [bonus(url_id) - own for url_id in links.tolist()]
    if str(template(page.id)) not in by_template:  # its score may lack the penalty that would be taken out
        differences = [min(difference, 0.0) for difference in differences]
    return np.exp(differences) if any(differences) else 1.0


@dataclass
class _Yields:
    """Computes how often each template yields, from the ``judged`` pages, whose outcomes are known."""

    graph: Graph
    known: Subset
    templates: Groups
    judged: Subset
    has_yielded: OfIds

    def bonuses(self, sites: Groups) -> Floats:
        """Return each URL's bonus for its template's yield, less the penalty for its parameters."""
        rewards = self._rewards()
        rewards += UNTRIED_PAGES
        yields = self.templates.per_page(rewards, self.judged, UNTRIED_PAGES)
        # A site on which nothing has yielded, such as one that says noindex everywhere, has no better templates.
        has_content = sites.sums(self.judged, self.has_yielded) > 0
        parameters = self.graph._read_once("parameters")
        by_url = np.empty(len(self.graph), float_type(len(self.graph)))
        for block in blocks(len(self.graph)):
            bonus = WEIGHT * np.log(np.minimum(yields.take(self.templates.of[block]) / ENOUGH, 1))
            by_url[block] = bonus * has_content.take(sites.of[block]) - PARAMETER_PENALTY * parameters[block]
        return by_url

    def _rewards(self) -> Floats:
        """Sum each template's rewards: 1 for a page that has yielded, else a credit for the URLs that it showed."""
        shown = self._shown()
        return self.templates.sums(
            self.judged,
            lambda ids: np.maximum(self.has_yielded(ids), LISTING_CREDIT * np.minimum(shown[ids] / FULL_LISTING, 1)),
        )

    def _shown(self) -> Floats:
        """Count the URLs that each page was the first to show, weighted by their templates' own yields."""
        yields = self.templates.per_page(self.templates.sums(self.judged, self.has_yielded), self.judged)
        return Groups.by_parent(self.graph).sums(self.known, lambda ids: yields[self.templates.of[ids]])


def _examples_of_largest(templates: Groups, known: Subset) -> Ids:
    """Return the latest URL of each of the largest templates."""
    sizes, largest = templates.counts(known), np.empty(0, np.intp)
    for block in blocks(len(sizes)):
        candidates = np.concatenate([largest, sizes[block].nonzero()[0] + block.start])
        largest = candidates[np.argsort(-sizes[candidates], kind="stable")[:MAX_REMEMBERED]]
    latest = sizes  # in its place, to save memory
    for ids in known:
        latest[templates.of[ids]] = ids
    return latest[largest]
