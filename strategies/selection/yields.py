"""Learns which URL templates yield content or items, so that :mod:`strategies.selection.auto` fetches those first.

The templates are the arms of a bandit, as the groups of links are in Gauquier et al. (EDBT 2026).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Floats, Graph, Ids, Mask, Page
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


def bonuses(graph: Graph) -> Bonuses | None:
    """Return each URL's bonus, or ``None`` if no page's outcome is known, as on a bare link graph."""
    outcomes = graph["outcome"]
    # A spider that yields items is run for those.
    good, bad = (ITEMS, NO_ITEMS) if (outcomes & ITEMS).any() else (NOVEL, NOT_NOVEL)
    judged = np.flatnonzero(outcomes & (good | bad))
    if not len(judged):
        return None
    templates = Groups.by_hash(graph["template"])
    has_yielded = (outcomes[judged] & good) > 0
    rewards = np.maximum(has_yielded, _listing_credits(graph, templates, judged, has_yielded))
    yields = (templates.sums(judged, rewards) + UNTRIED_PAGES) / (templates.sums(judged) + UNTRIED_PAGES)
    by_url = (WEIGHT * np.log(np.minimum(yields / ENOUGH, 1))).take(templates.of)
    # A site on which nothing has yielded, such as one that says noindex everywhere, has no better and worse templates.
    sites = Groups(graph.site)
    by_url *= (sites.sums(judged, has_yielded) > 0).take(sites.of)
    by_url -= PARAMETER_PENALTY * graph["parameters"]
    # Sites compete by importance, so that one with all its content in the query doesn't starve.
    waiting = np.flatnonzero(graph.included & ~graph.fetched)
    by_url -= sites.maxima(waiting, by_url[waiting]).take(sites.of)
    return Bonuses(by_url, _of_largest(graph, templates, by_url))


def factors(page: Page, links: Ids, by_template: Mapping[str, float] | None) -> Floats | float:
    """Return what turns the bonus in a page's score into those of its links, between two re-rankings."""
    if by_template is None:
        return 1.0
    ids = np.append(links, page.id)
    templates = list(map(str, page._numbers["template"][ids].tolist()))
    guesses = (-PARAMETER_PENALTY * page._numbers["parameters"][ids]).tolist()
    found = np.array(list(map(by_template.get, templates, guesses)))
    differences = found[:-1] - found[-1]
    if templates[-1] not in by_template:  # its score may lack the penalty that would be taken out
        differences = np.minimum(differences, 0)
    result: Floats = np.exp(differences)
    return result


def _listing_credits(graph: Graph, templates: Groups, judged: NDArray[np.intp], has_yielded: Mask) -> Floats:
    """Return each judged page's credit for the URLs that it was the first to show, by their templates' own yields."""
    own_yields = templates.sums(judged, has_yielded) / (templates.sums(judged) + 1)
    known = np.flatnonzero(graph.included)
    shown = np.bincount(graph.parent[known] + 1, own_yields[templates.of[known]], len(graph) + 1)[judged + 1]
    credits: Floats = LISTING_CREDIT * np.minimum(shown / FULL_LISTING, 1)
    return credits


def _of_largest(graph: Graph, templates: Groups, by_url: Floats) -> dict[str, float]:
    known = np.flatnonzero(graph.included)
    sizes = templates.sums(known)
    examples = np.zeros(len(sizes), np.intp)
    examples[templates.of[known]] = known
    largest = np.argsort(-sizes, kind="stable")[: min(MAX_REMEMBERED, np.count_nonzero(sizes))]
    return {str(graph["template"].item(url_id)): round(by_url.item(url_id), 2) for url_id in examples[largest]}
