import bz2
import csv
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.textfiles import WHITE_SPACE, TextFile

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def save(data):
        path.write_bytes(data)
        return TextFile(path)

    return save


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("plain_lines", [1, 20_000])
def test_an_accent_is_read_wherever_it_stands(saved, encoding, plain_lines):
    text = "https://a.test/page\n" * plain_lines + "https://a.test/größe-€\n"
    assert saved(text.encode(encoding)).open().read() == text


@pytest.mark.parametrize("utf8_lines", [1, 5_000])
@pytest.mark.parametrize("windows_lines", [1, 5_000])
def test_lines_in_utf8_and_in_windows_1252_may_be_mixed(saved, utf8_lines, windows_lines):
    one, other = "https://a.test/größe-日本\n" * utf8_lines, "https://a.test/café-€\n" * windows_lines
    assert saved(one.encode() + other.encode("cp1252")).open().read() == one + other
    assert saved(other.encode("cp1252") + one.encode("utf-8-sig")).open().read() == other + one


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files(saved, pack):
    assert list(saved(pack(b"# note\r\n\r\na b\r\n")).lines()) == [(3, "a b")]


def test_rows_keep_their_line_numbers(saved):
    file = saved(b'a,"b\n# c"\n# note\n"stray,d\ne,f\n')
    assert list(file.rows(",")) == [(1, ["a", "b\n# c"]), (4, ['"stray', "d"]), (5, ["e", "f"])]


def test_white_space_as_the_separator(saved):
    assert list(saved(b'a  b\n "c d"\te\n').rows(WHITE_SPACE)) == [(1, ["a", "b"]), (2, ["c d", "e"])]


def test_a_declared_separator_is_the_only_one_tried(saved):
    def widest(separator, rows):
        return len(rows[0][1]), separator

    assert saved(b"a,b,c;d\n").sniff(";,", widest) == ","
    assert saved(b"sep=;\na,b,c;d\n").sniff(";,", widest) == ";"


@given(st.lists(st.lists(st.text('aé ,;"\n', max_size=5).map("x{}x".format), min_size=1, max_size=3), max_size=5))
def test_what_a_csv_writer_saves_is_read_back(saved, table):
    text = io.StringIO()
    csv.writer(text).writerows(table)
    assert [cells for _, cells in saved(text.getvalue().encode()).rows(",")] == table
