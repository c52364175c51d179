"""One row for each URL, from the folders that know most about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crawlproject.frontier.table import UrlTable
from crawlproject.maintenance.merging.parts import Numbers, Part, best, places, split
from crawlproject.model import NO_PARENT, SCOPE_REASONS, Flag, State

_LASTING_FLAGS = Flag.SEED | Flag.INCLUDED | Flag.LINKS_SCORED | Flag.VISITED | Flag.LISTING
_FETCHED = (State.DONE, State.AWAITING, State.FAILED)
_OWNED = (State.QUEUED, State.LEASED, State.DEFERRED)


def merge_rows(parts: Sequence[Part]) -> tuple[UrlTable, list[dict[str, Any]]]:
    """Return the table and its sites, and tell each part what its ids become. Visits must have their numbers."""
    sizes = [part.size for part in parts]
    rows, site_names = _stacked(parts)
    visited = np.concatenate([_latest_visits(part) for part in parts])
    # Who asked a site last is its likeliest owner.
    asked = [_greatest(len(part.sites), part.rows["site"], _latest_visits(part)) for part in parts]
    owned = np.concatenate([own[part.rows["site"]] for part, own in zip(parts, asked, strict=True)])

    groups = np.unique(rows["key"], return_inverse=True)[1]
    chosen = best(groups, visited, _knowledge(rows), owned, ~rows["kind"], -rows["depth"])
    is_chosen = np.zeros(len(rows), bool)
    is_chosen[chosen] = True
    # A row that only stands in for another worker's page doesn't know how that was found.
    is_root = (rows["flags"] & Flag.SEED != 0) | ((visited > 0) & (rows["depth"] == 0))
    knows_way = is_root | (rows["parent"] != NO_PARENT)
    found = best(groups, knows_way, rows["flags"] & Flag.INCLUDED, -rows["depth"], is_chosen)

    order = _discovery(parts, rows, groups, found)
    chosen, found, ids = chosen[order], found[order], places(order)[groups]
    for part, own, kept in zip(parts, split(ids, sizes), split(is_chosen, sizes), strict=True):
        part.url_ids, part.knows_best = own, kept

    merged = rows[chosen]
    merged["id"], merged["depth"] = np.arange(len(merged)), rows["depth"][found]
    parents = rows["parent"][found]
    merged["parent"] = _without_cycles(np.where(parents == NO_PARENT, NO_PARENT, ids[parents]))
    merged["original"] = np.where(merged["original"] > 0, ids[merged["original"] - 1] + 1, 0)
    np.bitwise_or.at(merged["flags"], ids, rows["flags"] & _LASTING_FLAGS)
    merged["state"][~np.isin(merged["state"], (State.SKIPPED, *_FETCHED))] = State.QUEUED
    return UrlTable(len(merged), [merged]), _sites(parts, site_names, asked)


def _stacked(parts: Sequence[Part]) -> tuple[NDArray[np.void], dict[tuple[str, str | None], int]]:
    """All the rows, with the columns that they share. Ids in them become places in the stack."""
    fields = [field for field in parts[0].rows.dtype.descr if all(field in part.rows.dtype.descr for part in parts)]
    stack, start = np.empty(sum(part.size for part in parts), fields), 0
    sites: dict[tuple[str, str | None], int] = {}
    for part in parts:
        rows = stack[start : start + part.size]
        for name in stack.dtype.names or ():
            rows[name] = part.rows[name]
        site_ids = [sites.setdefault((site["origin"], site["slot"]), len(sites)) for site in part.sites]
        rows["site"] = np.array(site_ids, np.int32)[rows["site"]]
        rows["parent"][rows["parent"] != NO_PARENT] += start
        rows["original"][rows["original"] > 0] += start
        start += part.size
    return stack, sites


def _greatest(size: int, groups: NDArray[Any], values: Numbers) -> Numbers:
    found = np.zeros(size, np.int64)
    np.maximum.at(found, groups, values)
    return found


def _latest_visits(part: Part) -> Numbers:
    return _greatest(part.size, part.visits["url"], part.visit_ids[part.visits["id"]])


def _knowledge(rows: NDArray[np.void]) -> NDArray[Any]:
    """Of rows without a visit: an outcome beats an owner's view, that a sender's, and that a link not followed."""
    skipped = rows["state"] == State.SKIPPED
    unwanted = skipped & np.isin(rows["reason"], SCOPE_REASONS) & (rows["flags"] & Flag.INCLUDED == 0)
    by_owner = skipped | np.isin(rows["state"], _OWNED)
    return np.select([np.isin(rows["state"], _FETCHED), unwanted, by_owner], [3, 0, 2], 1)


def _discovery(parts: Sequence[Part], rows: NDArray[np.void], groups: Numbers, found: Numbers) -> Numbers:
    """The URLs in the order of their parents' first visits, after those that have no parent."""
    first, start = np.full(len(found), np.iinfo(np.int64).max), 0
    for part in parts:
        np.minimum.at(first, groups[part.visits["url"] + start], part.visit_ids[part.visits["id"]])
        start += part.size
    parents = rows["parent"][found]
    return np.lexsort((found, np.where(parents == NO_PARENT, 0, first[groups[parents]])))


def _without_cycles(parents: Numbers) -> Numbers:
    """Each worker has its own idea of who found whom, and a reader must be able to follow parents to their end."""
    above = np.append(parents, NO_PARENT)  # the added element is its own parent
    for _ in range(len(parents).bit_length()):
        above = above[above]
    parents[above[above != NO_PARENT]] = NO_PARENT
    return parents


def _sites(
    parts: Sequence[Part], names: dict[tuple[str, str | None], int], asked: Sequence[Numbers]
) -> list[dict[str, Any]]:
    latest: dict[int, tuple[int, dict[str, Any]]] = {}
    for part, visits in zip(parts, asked, strict=True):
        for site, visit in zip(part.sites, visits.tolist(), strict=True):
            number, page = names[site["origin"], site["slot"]], site["good_page"]
            if number not in latest or visit > latest[number][0]:
                latest[number] = visit, site | {"good_page": None if page is None else part.url_ids.item(page)}
    return [latest[number][1] for number in range(len(names))]
