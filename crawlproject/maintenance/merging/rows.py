"""Chooses one row for each URL, from the folder that knows most about it."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.merging import merge_rows, stack_rows
from crawlproject.frontier.table import UrlTable
from crawlproject.maintenance.merging.parts import Numbers, Part, best, places, split
from crawlproject.model import FETCHED_STATES, NO_PARENT, SCOPE_REASONS, Flag, Kind, State

_OWNED = (State.QUEUED, State.LEASED, State.DEFERRED)


def merge_urls(
    parts: Sequence[Part], visit_ids: Sequence[Numbers]
) -> tuple[UrlTable, list[dict[str, Any]], list[Numbers], list[NDArray[np.bool_]]]:
    """Return the merged table and its sites, and for each folder its URLs' new ids and which of its rows are kept."""
    sizes = [part.table.size for part in parts]
    names: dict[tuple[str, str | None], int] = {}
    site_ids = [[names.setdefault((site["origin"], site["slot"]), len(names)) for site in part.sites] for part in parts]
    rows = stack_rows([part.table for part in parts], site_ids)
    offsets = accumulate(sizes, initial=0)
    visit_rows = np.concatenate([part.visits["url"] + offset for part, offset in zip(parts, offsets, strict=False)])
    numbers = np.concatenate([ids[part.visits["id"]] for part, ids in zip(parts, visit_ids, strict=True)])
    last_visit = _greatest(len(rows), visit_rows, numbers)
    # The worker that visited a site last is its likeliest owner.
    by_folder = zip(split(rows["site"], sizes), split(last_visit, sizes), strict=True)
    site_visits = np.array([_greatest(len(names), sites, visits) for sites, visits in by_folder])
    ownership = site_visits[np.repeat(np.arange(len(parts)), sizes), rows["site"]]

    groups = np.unique(rows["key"], return_inverse=True)[1]
    kept = best(groups, last_visit, _knowledge(rows), ownership, ~rows["kind"], -rows["depth"])
    is_kept = np.zeros(len(rows), bool)
    is_kept[kept] = True
    # A row that only stands in for another worker's page doesn't know how that was found.
    is_start = (last_visit > 0) & (rows["depth"] == 0) & (rows["kind"] != Kind.SITEMAP)
    is_root = (rows["flags"] & Flag.SEED != 0) | is_start
    has_route = is_root | (rows["parent"] != NO_PARENT)
    routes = best(groups, has_route, rows["flags"] & Flag.INCLUDED, -rows["depth"], is_kept)

    # The new ids follow the order of the parents' first visits, after the URLs that have no parent.
    first_visit, parents = np.full(len(routes), np.iinfo(np.int64).max), rows["parent"][routes]
    np.minimum.at(first_visit, groups[visit_rows], numbers)
    order = np.lexsort((routes, np.where(parents == NO_PARENT, 0, first_visit[groups[parents]])))
    new_ids = places(order)[groups]
    url_ids = split(new_ids, sizes)
    sites = _sites(parts, site_ids, site_visits, url_ids)
    return merge_rows(rows, new_ids, kept[order], routes[order]), sites, url_ids, split(is_kept, sizes)


def _greatest(size: int, groups: NDArray[Any], values: Numbers) -> Numbers:
    found = np.zeros(size, np.int64)
    np.maximum.at(found, groups, values)
    return found


def _knowledge(rows: NDArray[np.void]) -> NDArray[Any]:
    """Rank rows by what they know: fetched, then held by its owner, then sent away, then a link not followed."""
    skipped = rows["state"] == State.SKIPPED
    unwanted = skipped & np.isin(rows["reason"], SCOPE_REASONS) & (rows["flags"] & Flag.INCLUDED == 0)
    by_owner = skipped | np.isin(rows["state"], _OWNED)
    return np.select([np.isin(rows["state"], FETCHED_STATES), unwanted, by_owner], [3, 0, 2], 1)


def _sites(
    parts: Sequence[Part], site_ids: Sequence[Sequence[int]], site_visits: Numbers, url_ids: Sequence[Numbers]
) -> list[dict[str, Any]]:
    """Return each site's state, from the folder that visited it last."""
    latest: dict[int, tuple[int, dict[str, Any]]] = {}
    for part, numbers, visits, ids in zip(parts, site_ids, site_visits, url_ids, strict=True):
        for site, number in zip(part.sites, numbers, strict=True):
            if number not in latest or visits[number] > latest[number][0]:
                page = site["good_page"]
                latest[number] = visits[number], site | {"good_page": None if page is None else ids.item(page)}
    return [latest[number][1] for number in range(len(latest))]
