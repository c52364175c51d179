"""The sections on a ring, with an arrow for each strong flow of links."""

from dataclasses import dataclass
from math import cos, pi, sin, sqrt
from os.path import commonprefix
from typing import NamedTuple

from crawlproject.results.report.sections import Section

WIDTH, HEIGHT = 960, 560
RING = 240, 195
MAX_RADIUS, MIN_RADIUS = 36, 5
MAX_ARROWS = 40


class Node(NamedTuple):
    section: Section
    label: str
    x: float
    y: float
    radius: float
    fetched: float
    """The percentage of its known pages that are fetched."""
    text_x: float
    text_y: float
    anchor: str


class Arrow(NamedTuple):
    source: int
    target: int
    links: int
    width: float
    line: str
    head: str


@dataclass(frozen=True)
class Picture:
    nodes: list[Node]
    arrows: list[Arrow]
    left_out: int
    """How many weaker flows have no arrow."""
    base: str
    """The common prefix that the labels leave out."""
    width: int = WIDTH
    height: int = HEIGHT


def draw(sections: list[Section]) -> Picture | None:
    flows = [(n, a, b) for a, section in enumerate(sections) for b, n in enumerate(section.links) if n and a != b]
    if not flows:
        return None
    base = commonprefix([section.name for section in sections]).rpartition("/")[0]  # noqa: RUF071
    base = base if base.count("/") >= 2 else ""
    nodes = [_node(sections, n, base) for n in range(len(sections))]
    flows.sort(reverse=True)
    # Each section keeps its strongest way in, so that none seems to be an island.
    shown = set({b: (n, a, b) for n, a, b in reversed(flows)}.values())
    shown.update([flow for flow in flows if flow not in shown][: MAX_ARROWS - len(shown)])
    arrows = [_arrow(nodes, a, b, n, 1 + 7 * sqrt(n / flows[0][0])) for n, a, b in sorted(shown)]
    return Picture(nodes, arrows, len(flows) - len(shown), base)


def _node(sections: list[Section], number: int, base: str) -> Node:
    section, angle = sections[number], 2 * pi * number / len(sections)
    angle += 0.1 * sin(2 * angle)  # labels need more room side by side than one above the other
    across, down = sin(angle), -cos(angle)
    x, y = WIDTH / 2 + RING[0] * across, HEIGHT / 2 + RING[1] * down
    radius = max(MAX_RADIUS * sqrt(section.rank / (max(other.rank for other in sections) or 1)), MIN_RADIUS)
    if abs(across) < 0.1:
        anchor, text = "middle", (x, y + radius + 18 if down > 0 else y - radius - 23)
    else:
        anchor, side = ("start", 1) if across > 0 else ("end", -1)
        text = x + side * (radius + 10), y - 3 + 10 * down
    label = section.name.removeprefix(base) if base else section.name.partition("//")[2]
    if not base and label.count("/") == 1:
        label = label.removesuffix("/*")
    if section.is_rest:
        label = f"rest of {label.removesuffix('*')}"
    fetched = 100 * section.pages / (section.pages + section.queued)
    x, y, radius, fetched, text_x, text_y = (round(value, 1) for value in (x, y, radius, fetched, *text))
    return Node(section, label or "other hosts", x, y, radius, fetched, text_x, text_y, anchor)


def _arrow(nodes: list[Node], source: int, target: int, links: int, width: float) -> Arrow:
    """Draw an arrow that bends inwards and to one side, which keeps it apart from the one that comes back."""
    start, end = (complex(nodes[n].x, nodes[n].y) for n in (source, target))
    middle = (start + end) / 2
    bend = middle + 0.4 * (complex(WIDTH / 2, HEIGHT / 2) - middle) + 0.13j * (end - start)
    leaving, arriving = (way / (abs(way) or 1) for way in (bend - start, end - bend))
    start += leaving * (nodes[source].radius + 2)
    tip = end - arriving * (nodes[target].radius + 3)
    neck, wing = tip - arriving * (6 + width), arriving * 1j * (2.5 + 0.7 * width)
    line = f"M{_place(start)}Q{_place(bend)} {_place(neck)}"
    head = f"M{_place(tip)} {_place(neck + wing)} {_place(neck - wing)}Z"
    return Arrow(source, target, links, round(width, 1), line, head)


def _place(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
