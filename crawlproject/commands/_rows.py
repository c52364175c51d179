"""Rows as a table, JSON lines or CSV. They may hold a stranger's text, which no terminal or spreadsheet must run."""

from __future__ import annotations

import argparse
import csv
import io
import json
import math
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

FORMATS = ("text", "jsonl", "csv")
SIZING_ROWS = 1000
"""A table takes its widths from this many rows, so that a long one streams."""
MAX_PADDED_WIDTH = 100

Row = Mapping[str, Any]

# Control characters, line separators, the marks that reverse the text after them, and halves of a character.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Column(NamedTuple):
    field: str
    title: str = ""
    spec: str = ""
    """A format specification for its values, such as ``.1%``."""


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="text", help="how to print the rows (default: text)")


def print_rows(rows: Iterable[Row], form: str, columns: Sequence[Column] = (), out: TextIO | None = None) -> None:
    """``columns`` choose and shape the text table. The other formats have every field of the rows."""
    out = out or sys.stdout
    if isinstance(out, io.TextIOWrapper):
        out.reconfigure(encoding=out.encoding if form == "text" else "utf-8", errors="backslashreplace")
    if form == "jsonl":
        out.writelines(f"{_json(row)}\n" for row in rows)
    elif form == "csv":
        _csv(iter(rows), columns, out)
    else:
        out.writelines(f"{line}\n" for line in _table(iter(rows), columns))
    out.flush()


@contextmanager
def quiet_pipe() -> Iterator[None]:
    """End without a word when the reader has had enough, as ``head`` does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits


def printable(text: str) -> str:
    """One line, with whatever a terminal would obey written as an escape."""
    return _UNSAFE.sub(lambda match: " " if match[0] in "\t\r\n" else ascii(match[0])[1:-1], text)


def _json(value: Any) -> str:
    text = json.dumps(_plain(value), ensure_ascii=False, default=str)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):  # numpy's numbers and arrays
        return _plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value  # JSON has no NaN


def _csv(rows: Iterator[Row], columns: Sequence[Column], out: TextIO) -> None:
    first = list(islice(rows, 1))
    fields = list(first[0]) if first else [column.field for column in columns]
    writer = csv.writer(out, lineterminator="\n")
    if fields:
        writer.writerow(fields)
    writer.writerows([_csv_cell(_plain(row.get(field))) for field in fields] for row in chain(first, rows))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return _json(value) if isinstance(value, list | dict) else value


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
    """In a terminal's cells: a Chinese character takes two, and a vowel mark none."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
