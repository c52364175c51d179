"""Undoes a body's Content-Encoding (RFC 9110, 8.4), and says whether the result is all of the content."""

import re
import sys
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

import brotli  # type: ignore[import-untyped]
from isal import isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 8
MAX_MEMBERS = 10_000
MAX_JUNK_AFTER_BROTLI = 4096

_BLOCK = 1 << 16
_GZIP = b"\x1f\x8b"
_ZSTD = b"\x28\xb5\x2f\xfd"
_ZSTD_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # with content, or to be skipped
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f]")
_FILE_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|%PDF-|PK\x03\x04|wOF[F2]|\x00\x00\x01\x00|....ftyp", re.S
)
_SURELY_TEXT = 64  # compressed data of this length all but always has a control character


class Content(NamedTuple):
    """What a body holds."""

    body: bytes
    problem: str = ""
    """Why it is only a part, or may be wrong."""
    is_too_large: bool = False
    has_own_end: bool = False
    """Whether it was one compressed stream that came to its end. Then it is whole, whatever the framing says."""
    is_standard: bool = False
    """Whether any client reads it the same: it is not compressed, or is one flawless gzip or deflate stream."""


class _CutShort(Exception):
    pass


class _Damaged(Exception):
    pass


class _TooLarge(Exception):
    pass


class _Output:
    """Collects decompressed data up to a limit."""

    def __init__(self, limit: int) -> None:
        self.parts: list[bytes] = []
        self.room = limit + 1
        self.members = 0
        self.is_exact = True
        """Whether the body ends where its stream does, with all of its trailer."""

    def add(self, data: bytes) -> None:
        self.parts.append(data)
        self.room -= len(data)
        if self.room <= 0:
            raise _TooLarge

    def begin_member(self) -> None:
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise _Damaged(f"has more than {MAX_MEMBERS:,} members")


def names(values: Iterable[bytes]) -> list[str]:
    """Return the codings that Content-Encoding or Transfer-Encoding headers name, in the order of their use."""
    return b" ".join(values).decode("latin-1").lower().replace(",", " ").split()


def is_known(coding: str) -> bool:
    return coding in _DECODERS


def decode(body: bytes, codings: list[str], limit: int) -> Content:
    """Return as much of a body's content as can be had, stopping past ``limit`` bytes.

    As in a browser, an unknown coding such as ``none`` or ``UTF-8`` is ignored, and so is junk after a stream.
    A body that plainly is not compressed is taken as it is.
    """
    known = [coding for coding in codings if coding in _DECODERS]
    if not known or not body:
        return Content(body, is_standard=True)
    if len(known) > MAX_CODINGS:
        return Content(b"", f"the body has more than {MAX_CODINGS} content codings")
    content = _undo(body, known.pop(), limit)
    if codings not in (["gzip"], ["deflate"]):
        content = content._replace(is_standard=False)
    while known and content.body and not content.is_too_large:
        coding = known.pop()
        if _DECODERS[coding] is _gunzip and not content.body.startswith(_GZIP):
            continue  # a proxy has repeated the header
        inner = _undo(content.body, coding, limit)
        problem = content.problem or inner.problem
        content = Content(inner.body, problem, inner.is_too_large, content.has_own_end and not problem)
    return content


def _undo(body: bytes, coding: str, limit: int) -> Content:
    decoder, output = _decoder_of(body, coding), _Output(limit)
    try:
        decoder(body, output)
    except _TooLarge:
        return Content(b"", f"the body inflates to more than {limit} bytes", is_too_large=True)
    except _CutShort:
        problem, may_be_plain = f"the {coding} stream is cut short", len(body) >= _SURELY_TEXT
    except _Damaged as error:
        problem, may_be_plain = f"the {coding} stream {error}", True
    except (zlib.error, isal_zlib.IsalError, brotli.error, zstd.ZstdError) as error:  # type: ignore[misc]
        problem, may_be_plain = f"the body is not valid {coding}: {error}", True
    else:
        problem, may_be_plain = "", not output.is_exact  # a text's first bytes may be a stream by chance
    if may_be_plain and _is_plain(body):
        return Content(body)
    has_own_end = not problem and output.members == 1  # several may have been cut between two of them
    is_standard = has_own_end and output.is_exact and decoder is _DECODERS[coding]
    return Content(b"".join(output.parts), problem, has_own_end=has_own_end, is_standard=is_standard)


def _decoder_of(body: bytes, coding: str) -> Callable[[bytes, _Output], None]:
    """Go by the body's signature where it has one, since servers mix the names up."""
    if body.startswith(_GZIP + b"\x08"):
        return _gunzip
    if body.startswith(_ZSTD):
        return _unzstd
    if _DECODERS[coding] is _gunzip and _has_zlib_header(body):
        return _inflate
    return _DECODERS[coding]


def _is_plain(body: bytes) -> bool:
    """Return whether a body starts like a text, or like a common kind of file."""
    if _FILE_SIGNATURE.match(body):
        return True
    start = body[:1024].removeprefix(b"\xef\xbb\xbf")
    return (start[:1].isascii() or len(start) >= _SURELY_TEXT) and not _CONTROL.search(start)


def _gunzip(data: bytes, output: _Output) -> None:
    """Read gzip members (RFC 1952). The gzip module cannot tell a stream that lacks only its trailer from a cut one."""
    at = 0
    while at < len(data) and _GZIP.startswith(data[at : at + 2]):
        first = len(output.parts)
        at = _read_deflate(data, _after_gzip_header(data, at), output)
        checksum = size = 0
        for part in output.parts[first:]:
            checksum, size = isal_zlib.crc32(part, checksum), size + len(part)
        _compare(data[at : at + 4], checksum.to_bytes(4, "little"))
        at += 8  # some servers get the size wrong, which the checksum makes up for
        output.is_exact = data[at - 4 : at + 1] == (size & 0xFFFFFFFF).to_bytes(4, "little")
    if not at:
        raise zlib.error("it has no gzip header")


def _after_gzip_header(data: bytes, at: int) -> int:
    if len(data) < at + 10:
        raise _CutShort
    flags, at = data[at + 3], at + 10
    if flags & 4:  # extra fields
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for flag in (8, 16):  # a file name, a comment
        if flags & flag and not (at := data.find(b"\0", at) + 1):
            raise _CutShort
    return at + (flags & 2)  # the header's own checksum


def _inflate(data: bytes, output: _Output) -> None:
    if not _has_zlib_header(data):  # some servers leave the wrapper out (RFC 9110, 8.4.1.2)
        output.is_exact = _read_deflate(data, 0, output) == len(data)
        return
    at, checksum = _read_deflate(data, 2, output), 1
    for part in output.parts:
        checksum = zlib.adler32(part, checksum)
    _compare(data[at : at + 4], checksum.to_bytes(4))
    output.is_exact = at + 4 == len(data)


def _has_zlib_header(data: bytes) -> bool:
    return data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0


def _read_deflate(data: bytes, at: int, output: _Output) -> int:
    """Inflate the raw stream that starts at an offset, and return the offset of its end."""
    output.begin_member()
    inflater = isal_zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        if not (block := data[at : at + _BLOCK]):
            raise _CutShort
        output.add(inflater.decompress(block, output.room))
        at += len(block)
    return at - len(inflater.unused_data)


def _compare(sent: bytes, checksum: bytes) -> None:
    """Check as much of a checksum as was sent. The stream's last block has shown that no content is missing."""
    if not checksum.startswith(sent):
        raise _Damaged("fails its checksum")


def _unzstd(data: bytes, output: _Output) -> None:
    at = 0
    while not at or _ZSTD_FRAME.match(data, at):
        output.begin_member()
        inflater = zstd.ZstdDecompressor()
        while not inflater.eof:
            if not (block := data[at : at + _BLOCK]):
                raise _CutShort
            output.add(inflater.decompress(block, output.room))
            at += len(block)
        at -= len(inflater.unused_data)
    if at < len(data) and _ZSTD.startswith(data[at : at + 4]):
        raise _CutShort


def _unbrotli(data: bytes, output: _Output) -> None:
    output.begin_member()
    room = output.room
    try:
        _read_brotli([data], output)
    except brotli.error:  # the library refuses a piece that goes on past the stream's end
        output.parts, output.room, output.is_exact = [], room, False
        start, end = data[:-MAX_JUNK_AFTER_BROTLI], data[-MAX_JUNK_AFTER_BROTLI:]
        _read_brotli([start, *(bytes([byte]) for byte in end)], output)


def _read_brotli(pieces: list[bytes], output: _Output) -> None:
    inflater = brotli.Decompressor()
    for piece in pieces:
        part = inflater.process(piece, output_buffer_limit=_BLOCK)
        while part:
            output.add(part)
            part = b"" if inflater.is_finished() else inflater.process(b"", output_buffer_limit=_BLOCK)
        if inflater.is_finished():
            return
    raise _CutShort


_DECODERS = {"gzip": _gunzip, "x-gzip": _gunzip, "deflate": _inflate, "br": _unbrotli, "zstd": _unzstd}
