from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from strategies.contract import Add, Context, Floats, Graph, Ids, Page, Raise, ScoreUpdate, Strategy, Url
from strategies.selection.topic import Topic


class Focused(Strategy):
    """Pages on a topic first, and among equals the most linked (Cho, Garcia-Molina and Page 1998).

    A URL's evidence is the topic's words in its own text, in its best anchor, and on or near a page that links
    to it. Each kind counts once, so that a menu on every page cannot outvote a link that names the topic.
    """

    numbers: ClassVar[Mapping[str, str]] = {"url": "f4", "anchor": "f4", "near": "f4", "backlinks": "f4"}
    NAMED = 2.0
    """The weight of the URL and of the anchor; a parent's text has 1."""
    FADING = 0.5
    """What is left of a page's relevance after each page off the topic: good pages often lie behind irrelevant ones."""
    IMPORTANCE = 0.1

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._topic = Topic(context.topic)

    def discovered(self, url: Url) -> dict[str, float]:
        named = self.NAMED * self._topic.in_url(url.text)
        return {"score": named, "url": named}

    def fetched(self, page: Page) -> Iterator[ScoreUpdate]:
        if not len(page.links):
            return
        yield Add(page.links, 1.0, "backlinks")
        if not self._topic:
            return
        if page.is_redirect:
            near, anchors = page["near"], np.array([max(page["anchor"], page["url"])])
        else:
            near = max(self._topic.in_text(page.text), self.FADING * page["near"])
            anchors = self.NAMED * np.array([self._topic.in_label(anchor) for anchor in page.anchors])
        yield Raise(page.links, near, "near")
        yield Raise(page.links, anchors, "anchor")
        yield Raise(page.links, anchors + near)  # until the next re-ranking adds up all kinds

    def revisited(self, page: Page, before: Ids) -> Iterator[ScoreUpdate]:
        yield from super().revisited(page, before)
        yield Add(np.setdiff1d(before, page.links), -1.0, "backlinks")

    def rerank(self, graph: Graph) -> dict[str, Floats]:
        backlinks = graph["backlinks"].astype(np.float64)
        importance = self.IMPORTANCE * backlinks / (backlinks + 10)
        return {"score": importance + graph["url"] + graph["anchor"] + graph["near"]}
