"""URLs as browsers read them (https://url.spec.whatwg.org/).

A link is *resolved* to an absolute URL, trimmed to the *address* that we fetch and store, and known by the
*key* of that address. Where pages are rendered, an address may end in a *route*, such as ``#/guide``.
"""

import codecs
import re
import string
from functools import cache, lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote_from_bytes, unquote

from ada_url import URL, join_url
from xxhash import xxh3_64_intdigest

from crawlproject.formats.passwords import redact as redact

if TYPE_CHECKING:
    from tldextract import TLDExtract

REDACTED = "redacted:"  # the prefix of the label that is stored in place of a URL with a secret
HOST_CACHE_SIZE = 16_384
# DNS allows 253 characters. The rest is room for credentials and escapes, below where IDNA gets slow.
MAX_AUTHORITY = 4_096

# Only names that never choose content. `sid`, `sessionid`, `ref` and `source` do on some sites, so they stay.
_NOISE_NAMES = (
    r"utm_\w+|gclid|gclsrc|gad_source|gad_campaignid|gbraid|wbraid|dclid|srsltid|_ga|_gl|fbclid|igshid"
    r"|msclkid|twclid|ttclid|yclid|li_fat_id|mc_cid|mc_eid|mkt_tok|_hsenc|_hsmi|__hstc|__hssc|__hsfp"
    r"|jsessionid|phpsessid|aspsessionid[a-z]{8}|oscsid|zenid"
)
# A value with ";" may hide further parameters, for the servers that split there.
_NOISE_PARAMETER = re.compile(rf"(?:^|&)(?:{_NOISE_NAMES})=[^&;]*(?=&|$)", re.IGNORECASE)
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid)=[\w.!:+-]*(?=[;/]|$)", re.IGNORECASE)

_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_PRINTABLE = bytes(range(0x21, 0x7F))
_QUERY_SAFE = _PRINTABLE.translate(None, b"\"#<>'")
_AUTHORITY = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/?#]*)@)?([^/?#]*)")
# A last label that starts with a digit may make the host an IPv4 address in one of its many spellings.
_NORMAL_ORIGIN = re.compile(r"https?://(?:[a-z0-9_-]++\.)*+[a-z][a-z0-9_-]*+")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_RESOLVED = re.compile(
    rf"https?://(?:(?:(?!xn--)[a-z0-9-]++\.)*+(?!xn--)[a-z][a-z0-9-]*+|{_OCTET}(?:\.{_OCTET}){{3}})"
    r"(?::(?!80/|443/)(?:[1-9]\d{0,3}|[1-5]\d{4}))?"
    r"(?:/(?!\.)[\w.~+,-]*+)++",
    re.ASCII,
)
_DNS_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
_WRITTEN_AUTHORITY = re.compile(r"[\x00- ]*+(?:[A-Za-z]++:[/\\]*+|[/\\]{2,}+)([^/\\?#]*+)")


def resolve(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the absolute URL of `href` on a page at `base`, or None if it is malformed.

    `encoding` is the page's Python codec name, in which browsers send the query.
    """
    if _RESOLVED.fullmatch(href):  # The parser is slower, and would change nothing.
        return href
    if not href.isascii():
        if len(href) > MAX_AUTHORITY and _host_is_too_long(href):
            return None
        href = _encode_query(_SURROGATE.sub("\ufffd", href), encoding)
    try:
        return URL(href).href if base is None else join_url(base, href)
    except ValueError:
        return None


def _host_is_too_long(href: str) -> bool:
    match = _WRITTEN_AUTHORITY.match(href)
    return match is not None and len(match[1]) > MAX_AUTHORITY


def _encode_query(href: str, encoding: str) -> str:
    """Escape the query's non-ASCII text ("percent-encode after encoding"), since ada knows only UTF-8."""
    if "?" not in href or encoding.lower().startswith("utf"):
        return href
    try:
        codecs.lookup(encoding)
    except LookupError:
        return href

    def escape(match: re.Match[str]) -> str:
        data = match[0].encode(encoding, "xmlcharrefreplace")
        return quote_from_bytes(re.sub(rb"&#(\d+);", rb"%26%23\1%3B", data), _QUERY_SAFE)

    rest, hash_mark, fragment = href.partition("#")
    path, question_mark, query = rest.partition("?")
    return path + question_mark + _NON_ASCII.sub(escape, query) + hash_mark + fragment


def location(header: bytes, base: str) -> str | None:
    """Return the resolved target of a Location header, or None if it is empty or malformed."""
    header = header.strip()
    if not header:
        return None
    try:
        return resolve(header.decode(), base)
    except UnicodeDecodeError:
        # Browsers hand the server its own bytes back, escaped. Only a host name has to be read as text.
        return resolve(quote_from_bytes(header, _PRINTABLE), base) or resolve(header.decode("latin-1"), base)


def address(url: str) -> str:
    """Return what we fetch and store for a resolved http(s) URL.

    It has no fragment, credentials, trailing dot on the host, or tracking and session parameters.
    """
    url = as_sent(url)
    if "=" in url:
        path, question_mark, query = url.partition("?")
        if ";" in path:
            path = _without_session(path)
        kept, removed = _NOISE_PARAMETER.subn("", query)
        if removed:
            query = kept.removeprefix("&")
            question_mark = "?" if query else ""
        url = path + question_mark + query
    return url


def as_sent(url: str) -> str:
    """Return what a browser asks for: like `address`, but with every parameter."""
    if "#" in url:
        url = url[: url.index("#")]
    return _trim_authority(url) if "@" in url or "./" in url or ".:" in url else url


def _without_session(url: str) -> str:
    start = url.find("/", len("https://"))
    path, removed = _PATH_SESSION.subn("", url[start:])
    # Resolved again, since "/a/..;jsessionid=1" becomes a dot segment.
    return (resolve(url[:start] + path) or url) if removed else url


def _trim_authority(url: str) -> str:
    match = _AUTHORITY.match(url)
    if match is None:
        return url
    host, colon, port = match[3].partition(":")
    if len(host) > 1 and host[-1] == "." and host[-2] != ".":
        host = host[:-1]
    return f"{match[1]}://{host}{colon}{port}{url[match.end() :]}"


def link(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the address that `href` leads to, or None if it is malformed or not http(s)."""
    url = resolve(href, base, encoding)
    return address(url) if url is not None and url.startswith(("http://", "https://")) else None


def route(url: str) -> str:
    """Return the fragment by which a script application chooses a view, such as "#/guide" or "#!guide", or "".

    It has no anchor, as "#/guide#install" has. "#/" is no route, but the page itself.
    """
    fragment = url.partition("#")[2].partition("#")[0].partition(":~:")[0]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("!/?") else ""


def link_with_route(url: str) -> str:
    """Return the address of an absolute URL with its route, or the text itself if it is no web address."""
    if (found := link(url)) is None:
        return url
    return found + route(resolve(url) or "") if "#" in url else found


def key(address: str) -> int:
    """Return a stable unsigned 64-bit hash, equal for spellings that cannot differ (RFC 3986 §6.2.2)."""
    if "%" in address:
        address = normal_escapes(address)
    try:
        return xxh3_64_intdigest(address.encode())
    except UnicodeEncodeError:
        return xxh3_64_intdigest(address.encode(errors="surrogatepass"))


def normal_escapes(text: str) -> str:
    """Return one spelling for all that differ only in needless escapes, or in the case of hex digits."""
    return _ESCAPE.sub(lambda match: _NORMAL_ESCAPES[match[0]], text)


_NORMAL_ESCAPES = {
    f"%{a}{b}": char if (char := chr(int(a + b, 16))) in _UNRESERVED else f"%{a}{b}".upper()
    for a in string.hexdigits
    for b in string.hexdigits
}


def origin(address: str) -> str:
    """Return "scheme://host[:port]" in normal form for any absolute URL, or "" if it names no server."""
    address = address.removeprefix(REDACTED)
    end = address.find("/", len("https://"))
    start = address if end < 0 else address[:end]
    return _origin(start) if len(start) <= MAX_AUTHORITY else _origin.__wrapped__(start)


@lru_cache(HOST_CACHE_SIZE)
def _origin(start: str) -> str:
    if _NORMAL_ORIGIN.fullmatch(start):  # a broad crawl has more hosts than the cache has room
        return start
    match = _AUTHORITY.match(start)
    if match is None or not match[3] or match[1].lower() == "file":
        return ""
    written = f"{match[1]}://{match[3]}".lower()
    return _trim_authority(resolve(written) or written).removesuffix("/")


def hostname(origin_or_address: str) -> str:
    """Return the host without its port or IPv6 brackets, or "" if there is none."""
    host = origin(origin_or_address).partition("://")[2]
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


@lru_cache(HOST_CACHE_SIZE)
def can_exist(origin: str) -> bool:
    """Whether a server could be there. Browsers parse "http://a..b/" and "http://{host}/", but DNS has no such name."""
    return not origin.endswith(":0") and ("://[" in origin or _DNS_NAME.fullmatch(hostname(origin)) is not None)


@lru_cache(HOST_CACHE_SIZE)
def registered_domain(hostname: str) -> str:
    """Return the part of a host name that one owner holds, by the Public Suffix List."""
    labels = hostname.split(".")
    if len(labels) <= 2 or ":" in hostname or labels[-1].isdigit():
        return hostname
    suffix = suffix_list()(hostname).suffix
    # Under the list's default rule "*", an unknown suffix is one label.
    return ".".join(labels[-(suffix.count(".") + 2) :])


@cache
def suffix_list() -> "TLDExtract":
    """Return the Public Suffix List that ships with tldextract, which is never updated over the network."""
    from tldextract import TLDExtract  # slow to import, and many crawls never ask

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


def credentials(url: str) -> tuple[str, str] | None:
    """Return an absolute URL's percent-decoded user name and password, if it has either."""
    match = _AUTHORITY.match(url)
    if match is None or match[2] in (None, "", ":"):
        return None
    user, _, password = match[2].partition(":")
    return unquote(user), unquote(password)
