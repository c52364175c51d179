"""Prints rows as a table, JSON lines or CSV. They may hold crawled text, which no terminal or spreadsheet must run."""

import argparse
import csv
import io
import json
import math
import os
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from crawlproject.formats import printing
from crawlproject.wording import timestamp

FORMATS = ("text", "jsonl", "csv")
SIZING_ROWS = 1000
"""A table takes its widths from this many rows, so that a long one streams."""
MAX_PADDED_WIDTH = 100

Row = Mapping[str, Any]

printable = printing.one_line


class Column(NamedTuple):
    field: str
    title: str = ""
    spec: str = ""
    """A format specification for its values, such as ``.1%``."""


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="text", help="how to print the rows (default: text)")


def add_limit_option(parser: argparse.ArgumentParser, default: int | None = None, told: str = "all") -> None:
    text = f"how many rows (default: {default or told})"
    count = number(int, 1, math.inf, "a whole number of at least 1")
    parser.add_argument("-n", "--limit", type=count, default=default, metavar="N", help=text)


def number(kind: Callable[[str], float], low: float, high: float, wanted: str) -> Callable[[str], float]:
    """Return an argparse type for a number from `low` to `high`."""

    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")
        return value

    return parse


def print_rows(
    rows: Iterable[Row],
    form: str,
    columns: Sequence[Column] = (),
    out: TextIO | None = None,
    *,
    fields: Iterable[str] = (),
) -> None:
    """Print rows. ``columns`` choose and shape the text table; the other formats have every field.

    ``fields`` give the header of a CSV without rows, if it has more than the columns.
    """
    out = out or sys.stdout
    if isinstance(out, io.TextIOWrapper):
        out.reconfigure(encoding=out.encoding if form == "text" else "utf-8", errors="backslashreplace")
    if form == "jsonl":
        out.writelines(f"{as_json(row)}\n" for row in rows)
    elif form == "csv":
        write_csv(iter(rows), list(fields) or [column.field for column in columns], out)
    else:
        out.writelines(f"{line}\n" for line in _table(iter(rows), columns))
    out.flush()


def print_lines(lines: Iterable[str]) -> None:
    """Print lines of text, with their control characters escaped."""
    write_lines(map(printable, lines))


def write_lines(lines: Iterable[str]) -> None:
    """Print lines unchanged, so they must be :func:`printable` already."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.writelines(f"{line}\n".encode(encoding, "backslashreplace").decode(encoding) for line in lines)
    sys.stdout.flush()


def say(text: str) -> None:
    """Print a remark about the answer, on standard error."""
    print(printable(text), file=sys.stderr)


def without_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@contextmanager
def quiet_pipe() -> Iterator[None]:
    """End without a message when the reader of our output closes it, as ``head`` does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        drop_output()


def drop_output() -> None:
    """Discard the rest of standard output. Python flushes it once more as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def as_json(value: Any) -> str:
    text = json.dumps(_plain(value), ensure_ascii=False, default=str)
    return printing.UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return timestamp(value)
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value  # JSON has no NaN


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return without_formula(printable(value))
    return as_json(value) if isinstance(value, list | dict) else value


def write_csv(rows: Iterator[Row], fields: list[str], out: TextIO, cell: Callable[[Any], Any] = _csv_cell) -> None:
    first = list(islice(rows, 1))
    fields = list(first[0]) if first else fields
    writer = csv.writer(out, lineterminator="\n")
    if fields:
        writer.writerow(fields)
    writer.writerows([cell(_plain(row.get(field))) for field in fields] for row in chain(first, rows))


def _table(rows: Iterator[Row], columns: Sequence[Column]) -> Iterator[str]:
    first = list(islice(rows, SIZING_ROWS))
    if not first:
        return
    columns = columns or [Column(field) for field in first[0]]
    titles = [column.title or column.field for column in columns]
    numeric = [any(isinstance(_plain(row.get(column.field)), int | float) for row in first) for column in columns]

    def cells(row: Row) -> list[str]:
        return [_text_cell(_plain(row.get(column.field)), column.spec) for column in columns]

    head = [titles, *map(cells, first)]
    widths = [min(max(map(_width, texts)), MAX_PADDED_WIDTH) for texts in zip(*head, strict=True)]
    for texts in chain(head, map(cells, rows)):
        padded = []
        for text, width, right in zip(texts, widths, numeric, strict=True):
            padding = " " * (width - _width(text))
            padded.append(padding + text if right else text + padding)
        yield "  ".join(padded).rstrip()


def _text_cell(value: Any, spec: str) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(_text_cell(item, spec) for item in value)
    if isinstance(value, dict):
        return " ".join(_text_cell(item, spec) for item in value.values())
    return printable(format(value, spec or (".4g" if isinstance(value, float) else "")))


def _width(text: str) -> int:
    """Return a text's width in a terminal's cells: a Chinese character takes two, and a vowel mark none."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
