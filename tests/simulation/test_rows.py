"""Printed rows are safe, whatever text they hold."""

import csv
import io
import json

import numpy as np

from crawlproject.commands._rows import Column, print_rows

HOSTILE = "=1+1\x1b[2J\x9b\u202e\nx\ud800"


def printed(rows, form, columns=()):
    out = io.StringIO()
    print_rows(iter(rows), form, columns, out)
    return out.getvalue()


def test_no_format_lets_control_characters_through():
    for form, lines in (("text", 2), ("csv", 2), ("jsonl", 1)):
        text = printed([{"title": HOSTILE, "sources": [{"text": HOSTILE}]}], form)
        assert len(text.splitlines()) == lines and text.replace("\n", "").isprintable()


def test_json_keeps_the_text_and_has_no_nan():
    row = {"title": HOSTILE, "score": np.float32(0.5), "tau": float("nan")}
    assert json.loads(printed([row], "jsonl")) == {"title": HOSTILE, "score": 0.5, "tau": None}


def test_csv_defuses_formulas_but_not_negative_numbers():
    rows = list(csv.reader(io.StringIO(printed([{"a": " @SUM(A1)", "b": -0.5, "c": None, "d": "x,y"}], "csv"))))
    assert rows == [["a", "b", "c", "d"], ["' @SUM(A1)", "-0.5", "", "x,y"]]
    assert printed([], "csv", [Column("url")]) == "url\n"


def test_a_table_lines_up_wide_characters():
    rows = [{"name": "中文", "share": 0.5}, {"name": "abcde", "share": None}]
    table = printed(rows, "text", [Column("name"), Column("share", "part", ".1%")])
    assert table.splitlines() == ["name    part", "中文   50.0%", "abcde      -"]
