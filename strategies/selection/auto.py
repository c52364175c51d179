import re
from collections.abc import Iterator, Mapping
from math import log
from typing import Any, ClassVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from strategies.contract import Add, Change, Floats, Graph, Host, Page, Strategy, Url

_PAGE_TYPES = {"", "html", "htm", "shtml", "xhtml", "php", "asp", "aspx", "jsp", "cfm", "cgi", "pl"}
_EXTENSION = re.compile(r"\.([A-Za-z0-9]{1,5})$")
_WORD = re.compile(r"[A-Za-z]+")


class Auto(Strategy):
    """Votes of the fetched pages, times factors taken from a URL's text and its fetched relatives."""

    numbers: ClassVar[Mapping[str, str]] = {"rank": "f4", "shape": "f2", "folder": "u4", "stem": "u4", "word": "u4"}

    def discovered(self, url: Url) -> dict[str, float]:
        address, _, query = url.text.partition("?")
        site, _, path = address.partition("://")[2].partition("/")
        folder, _, name = f"{site}/{path}".rstrip("/").rpartition("/")
        extension = ""
        if path and not path.endswith("/") and (match := _EXTENSION.search(name)):
            name, extension = name[: match.start()], match[1].lower()
        stem = folder if name.lower() in ("index", "default", "home") else f"{folder}/{name}".lstrip("/")
        words = _WORD.findall(name)
        return {
            "rank": 1.0,
            "shape": -0.35 * log(len(path) + len(query) + 9) - 0.3 * bool(query) - (extension not in _PAGE_TYPES),
            "folder": crc32((folder or site).encode()),
            "stem": crc32(f"{stem}{query}".encode()),
            "word": crc32(f"{site} {words[-1] if words else ''}".encode()),
        }

    def fetched(self, page: Page) -> Iterator[Change]:
        yield Add(page.links, page["score"] / max(len(page.links), 1))

    def in_flight(self, host: Host) -> int:
        return 1 + host.fetched // 10

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        size, got = len(graph), np.flatnonzero(graph.fetched & graph.included)
        if not len(got):
            return {}
        rank, out = graph["rank"].astype(np.float64), np.zeros(size)
        for chunk in graph.edges():
            out[chunk.sources] = chunk.degrees
        degree = np.maximum(out, 1)

        def spread(values: Floats) -> Floats:
            total = np.zeros(size)
            for sources, degrees, targets in graph.edges():
                np.add.at(total, targets, values[sources].repeat(degrees))
            return total

        def count(group: NDArray[Any], pages: NDArray[Any]) -> Floats:
            return np.log1p(np.bincount(group[pages], minlength=2 * size + 1)[group], dtype=np.float64)

        def mean(group: NDArray[Any], values: Floats) -> Floats:
            sums = np.bincount(group[got], values[got], 2 * size + 1) + values[got].mean()
            return np.asarray((sums / (np.bincount(group[got], minlength=2 * size + 1) + 1))[group])

        for _ in range(3):
            rank = 1 + 0.85 * spread(rank / degree)
        parent = graph.parent + 1
        folder, stem = np.unique(np.r_[graph["folder"], graph["stem"]], return_inverse=True)[1].reshape(2, -1)
        word = np.unique(graph["word"], return_inverse=True)[1]
        new = np.log1p(np.bincount(parent[graph.included], minlength=size + 1)[1:])
        factor = (
            graph["shape"]
            - 0.4 * np.log(np.maximum(graph.depth, 1))
            + 0.5 * (graph.depth == 1)
            + 0.2 * count(parent, graph.included)
            - 0.4 * count(parent, got)
            - 0.35 * count(folder, got)
            - 0.6 * count(graph.site, got)
            + 0.5 * mean(folder, np.log1p(out))
            + 0.85 * mean(word, new)
            + 0.6 * mean(parent, new)
            + 0.55 * mean(parent, np.log(rank))
            + 0.6 * np.log1p(np.bincount(folder[graph.included], minlength=2 * size)[stem])
        )
        return {"rank": rank, "score": (spread(rank / np.sqrt(degree)) + 0.01) * np.exp(factor)}
