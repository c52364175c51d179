"""The tables of docs/figures.md: how a benchmark prints one, and how it gets into the page."""

import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "figures.md"


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. Its first column names the rows, and the others hold figures."""
    head, *body = ("| " + " | ".join(map(str, cells)) + " |" for cells in (header, *rows))
    print(head, "|---" + "|--:" * (len(header) - 1) + "|", *body, "", sep="\n", flush=True)


def progress(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def tables(output: Iterable[str]) -> str:
    """Return the tables among the lines that a benchmark printed."""
    groups = groupby(output, lambda line: line.startswith("|"))
    return "\n".join("".join(lines) for is_table, lines in groups if is_table).strip()


def with_section(page: str, name: str, text: str) -> str:
    """Return the page with ``text`` in place of what is between ``<!--name-->`` and ``<!--/name-->``."""
    before, start, rest = page.partition(f"<!--{name}-->")
    _, end, after = rest.partition(f"<!--/{name}-->")
    if not end:
        raise SystemExit(f"{PAGE} lacks the markers <!--{name}--> and <!--/{name}-->.")
    return f"{before}{start}\n\n{text}\n\n{end}{after}"


def write(name: str, text: str) -> None:
    PAGE.write_text(with_section(PAGE.read_text("utf-8"), name, text), "utf-8")
