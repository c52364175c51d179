"""Decides whether a response's body is whole, whichever handler has downloaded it.

A response is used if its content is provably whole, or is not needed, as a redirect's is not. One complete compressed
stream proves that even if the framing is wrong. A plain body of no stated length is believed after a clean close, since
nothing could show a cut.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.exceptions import ResponseDataLossError
from scrapy.http import Response

from crawlproject.formats import codings

_BYTE_RANGE = re.compile(rb"bytes[ =]*(\d{1,18})-(\d{1,18})/(\d{1,18}|\*)", re.IGNORECASE)
_contents = WeakKeyDictionary[Response, codings.Content]()


def codings_of(headers: Mapping[bytes, Sequence[bytes]]) -> list[str]:
    values = dict.get(headers, b"Content-Encoding")  # type: ignore[call-overload]  # Headers would give only the last
    return codings.names(values) if values else []


def content_of(response: Response, limit: int) -> codings.Content:
    """Return a response's decompressed body. The check, the archive and the spider share one decompression.

    So the ``limit`` of the first call holds. 0 is no limit.
    """
    if not (names := codings_of(response.headers)):
        return codings.Content(response.body, is_standard=True)
    if (content := _contents.get(response)) is None:
        content = _contents[response] = codings.decode(response.body, names, limit or sys.maxsize - 1)
    return content


def check(request: Request, response: Response, limit: int, *, fails_on_loss: bool, is_needed: bool) -> None:
    """Make a response's ``dataloss`` flag true to its content.

    If a body that ``is_needed`` is not whole, raise ``ResponseDataLossError`` with what the server did.
    Without ``fails_on_loss`` it is raised only for a body of which nothing can be decompressed.
    """
    flags = response.flags
    content = content_of(response, limit)
    if "download_stopped" in flags:  # by our own choice
        return
    if "dataloss" in flags and content.has_own_end:
        flags.remove("dataloss")
    if "dataloss" in flags:
        problem = _framing_problem(response)
    elif content.is_too_large:  # the decompression middleware refuses it
        return
    elif problem := content.problem or _range_problem(request, response):
        flags.append("dataloss")
    else:
        return
    if is_needed and (fails_on_loss or (content.problem and not content.body)):
        raise ResponseDataLossError(problem)


def _framing_problem(response: Response) -> str:
    size, announced = len(response.body), response.headers.get(b"Content-Length") or b""
    if "partial" in response.flags:
        return f"the connection was reset after {size:,} bytes of a body of unknown length"
    if announced.isdigit() and int(announced[:18]) > size:
        return f"the server sent {size:,} of the {int(announced[:18]):,} bytes that it announced"
    return f"the body broke off after {size:,} bytes, without a proper last chunk or a clean close"


def _range_problem(request: Request, response: Response) -> str:
    """Describe a 206 with a range of bytes that nobody asked for. Some APIs page by other units, which is no fault."""
    if response.status != 206 or request.method == "HEAD" or b"Range" in request.headers:
        return ""
    if (response.headers.get(b"Content-Type") or b"").lower().startswith(b"multipart/byteranges"):
        return "the server sent only some ranges of bytes (HTTP 206), unasked"
    found = _BYTE_RANGE.match(response.headers.get(b"Content-Range") or b"")
    if not found or (int(found[1]) == 0 and found[3] == b"%d" % len(response.body)):
        return ""
    return f"the server sent only {found[0].decode()} (HTTP 206), unasked"
