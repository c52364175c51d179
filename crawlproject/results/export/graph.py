"""The graph of followed links and redirects: as lines of GraphML or of an edge list, or for networkx."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from crawlproject.model import CrawlError, Flag, Via
from crawlproject.results import pages
from crawlproject.results.known import state_name
from crawlproject.results.source import Source
from crawlproject.storage import folder

if TYPE_CHECKING:
    import networkx

CACHED_URLS = 10_000

_FIELDS = {
    "node": {"state": "string", "depth": "int", "status": "int", "title": "string"},
    "edge": {"anchor": "string", "position": "int", "redirect": "boolean"},
}
# XML 1.0 cannot hold these, even escaped.
_NOT_XML = "\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff"
_XML_SPECIAL = re.compile(f'[{_NOT_XML}&<>"\t\n\r\x7f-\x9f]')
_XML_FORBIDDEN = re.compile(f"[{_NOT_XML}]")
# What readers of edge lists take for the end of a cell, a quotation or a comment.
_LIST_SPECIAL = re.compile(f'[{_NOT_XML}\\s"#\x7f-\x9f]')

Targets = dict[str, tuple[str, int, bool]]
"""The anchor text of each, its position, and whether it is a redirect."""


def edge_list(source: Source) -> Iterator[str]:
    """Yield the lines of an edge list. The first source is a seed, as the simulator expects."""
    is_empty = True
    with folder.explained(source.path):
        for url, targets in _links(source, lambda url: _LIST_SPECIAL.sub(_percent, url)):
            is_empty &= not targets
            yield "".join(f"{url}\t{target}\n" for target in targets)
    if is_empty:
        raise CrawlError(f"{source.path} has no links yet. Crawl on, or export its pages with --format jsonl.")


def graphml(source: Source) -> Iterator[str]:
    """Yield the graph as GraphML. networkx's own writer would need all of it in memory."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for owner, fields in _FIELDS.items():
        for name, kind in fields.items():
            yield f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<graph edgedefault="directed">\n'
    with folder.explained(source.path):
        for _, url, values in _nodes(source):
            data = "".join(f'<data key="{name}">{_xml(str(value))}</data>' for name, value in values.items())
            yield f'<node id="{_xml_url(url)}">{data}</node>\n'
        for url, targets in _links(source, _xml_url):
            yield "".join(
                f'<edge source="{url}" target="{target}"><data key="anchor">{_xml(anchor)}</data>'
                f'<data key="position">{position}</data>'
                f'<data key="redirect">{"true" if redirect else "false"}</data></edge>\n'
                for target, (anchor, position, redirect) in targets.items()
            )
    yield "</graph>\n</graphml>\n"


def to_networkx(source: Source) -> "networkx.DiGraph[str]":
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    with folder.explained(source.path):
        graph.add_nodes_from((url, values) for _, url, values in sorted(_nodes(source)))
        for url, targets in _links(source, str):
            for target, (anchor, position, redirect) in targets.items():
                graph.add_edge(url, target, anchor=anchor, position=position, redirect=redirect)
    return graph


def _nodes(source: Source) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Yield the id, the URL and the attributes of each URL that is in scope or linked from there."""
    store = source.store
    flags, states, depths = pages.columns(source, "flags", "state", "depth")
    included = flags & Flag.INCLUDED != 0
    linked = included.copy()
    for url_id, targets in store.select(f"SELECT source, targets FROM links WHERE current AND via <= {Via.REDIRECT}"):
        if included.item(url_id):
            linked[np.frombuffer(targets, "<i4")] = True
    rows = store.select(
        """SELECT urls.url, urls.id, status, title, state FROM urls
        LEFT JOIN visits ON visits.id = (SELECT max(id) FROM visits WHERE url = urls.id) ORDER BY urls.url, urls.id"""
    )
    # Another project's spider may ask for one URL several times.
    for url, same in groupby((row for row in rows if linked.item(row[1])), itemgetter(0)):
        first, *others = same
        _, url_id, _, _, last_state = first
        state = last_state if flags.item(url_id) & Flag.REVISIT else states.item(url_id)
        values = {"state": state_name(state), "depth": depths.item(url_id)}
        for _, _, status, title, _ in (first, *others):
            if status is not None:
                values |= {"status": status, "title": title}
        yield url_id, url, values


def _links(source: Source, escape: Callable[[str], str]) -> Iterator[tuple[str, Targets]]:
    """Yield each page in order of discovery, with its distinct targets other than itself."""
    store, (flags,) = source.store, pages.columns(source, "flags")
    name = lru_cache(CACHED_URLS)(lambda url_id: escape(store.url(url_id)))
    rows = store.select(
        "SELECT group_concat(id) FROM urls WHERE id IN (SELECT source FROM links) GROUP BY url ORDER BY min(id)"
    )
    for (listed,) in rows:
        ids, found = sorted(map(int, listed.split(","))), Targets()
        included = (url_id for url_id in ids if flags.item(url_id) & Flag.INCLUDED)
        for via, targets, anchors in chain.from_iterable(map(store.links, included)):
            if via <= Via.REDIRECT:
                for position, target in enumerate(targets.tolist()):
                    found[name(target)] = anchors[position] if anchors else "", position, via == Via.REDIRECT
        found.pop(url := name(ids[0]), None)
        yield url, found


def _xml(text: str) -> str:
    return _XML_SPECIAL.sub(lambda match: "\ufffd" if _XML_FORBIDDEN.match(match[0]) else f"&#{ord(match[0])};", text)


def _xml_url(url: str) -> str:
    return _xml(_XML_FORBIDDEN.sub(_percent, url))


def _percent(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogatepass")
