"""Items come back from the folder as they were, and half-written files are mended."""

import csv
import io
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import attrs
import pytest
import scrapy
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.passwords import redact_feed
from crawlproject.runtime.delivery import files
from crawlproject.runtime.delivery.items import ItemReader, dumps
from tests.delivery.support import Product, Review


@dataclass(frozen=True)
class Doubled:
    number: int

    def __post_init__(self):
        object.__setattr__(self, "number", self.number * 2)


@attrs.define
class Slotted:
    name: str = attrs.field(converter=lambda name: f"{name}!")


@pytest.mark.parametrize(
    "item",
    [
        {"__type__": "item", 1: (b"\xff", {2}, frozenset([3])), "half": "\ud800", "none": None},
        {"times": [datetime(2020, 1, 2, tzinfo=UTC), date(2020, 1, 2), time(3, 4), timedelta(1, 2, 3), UUID(int=5)]},
        Product(path=[Review("/", "good")], price=Decimal("1.50")),
        Doubled(1),
        Slotted("a"),
    ],
)
def test_an_item_comes_back_as_it_was(item):
    back = ItemReader().loads(dumps(item))
    assert (back, type(back)) == (item, type(item))


def test_other_objects_come_back_as_a_feed_would_show_them(caplog):
    class Odd(scrapy.Item):
        size = scrapy.Field(serializer=len)
        span = scrapy.Field()

    reader = ItemReader()
    assert reader.loads(dumps(Odd(size=range(3), span=range(2)))) == {"size": 3, "span": "range(0, 2)"}
    assert reader.loads(dumps(Odd(span=1))) == {"span": 1}
    assert len(caplog.records) == 2


def test_a_stored_name_that_is_no_item_class_is_not_called(tmp_path):
    text = json.dumps(
        {"__type__": "item", "class": ["io", "FileIO"], "value": [["file", str(tmp_path / "a")], ["mode", "w"]]}
    )
    assert ItemReader().loads(text)["mode"] == "w"
    assert not list(tmp_path.iterdir())


@given(st.lists(st.text('a",\n\r{é'), min_size=1, max_size=5), st.floats(0, 1))
def test_a_file_cut_anywhere_keeps_its_whole_records(tmp_path_factory, texts, share):
    def row(text):
        csv.writer(stream := io.StringIO()).writerow([text, "x"])
        return stream.getvalue().encode()

    file = tmp_path_factory.getbasetemp() / "cut"
    lines = [f"{json.dumps({'text': text}, ensure_ascii=False)}\n".encode() for text in texts]
    for records, mend, spare in [
        (lines, files.mend_lines, 1),
        (list(map(row, texts)), lambda f: files.mend_rows(f, 0), 0),
    ]:
        size = int(len(b"".join(records)) * share)
        file.write_bytes(b"".join(records)[:size])
        mend(file)
        wholes = [b"".join(records[:count]) for count in range(len(records) + 1)]
        assert file.read_bytes() == max((whole for whole in wholes if len(whole) <= size + spare), key=len)


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("ftp://me:p/a?s@s@files.test/a.csv", "ftp://files.test/a.csv"),
        ("s3://KEY@bucket/%(time)s.json", "s3://bucket/%(time)s.json"),
        ("azure://store.test/a.json?sig=hunter2", "azure://store.test/a.json"),
        ("s3://bucket/ann@b.test/a.json", "s3://bucket/ann@b.test/a.json"),
        ("out/what?@.json", "out/what?@.json"),
    ],
)
def test_a_feeds_name_holds_no_secret(uri, shown):
    assert redact_feed(uri) == shown
