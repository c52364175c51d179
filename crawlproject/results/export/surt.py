"""The key under which replay tools look a URL up.

It must match the Internet Archive's ``surt`` package, which pywb uses. We don't depend on that: it is under the AGPL.
"""

import re
from urllib.parse import quote_from_bytes, unquote_to_bytes

_PARTS = re.compile(r"(https?)://(\[[^\]]*\]|[^:/?#]*)(?::([0-9]*))?([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)
_UNESCAPED = bytes(byte for byte in range(33, 127) if byte not in b"#%")
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_PATH_SESSION = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=[^?]+\.aspx)")
_QUERY_SESSIONS = [
    re.compile(f"{session}(?:&|$)")
    for session in (
        *(f"{name}=[0-9a-z]{{32}}" for name in ("jsessionid", "phpsessid", "sid")),
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


def key(url: str) -> str:
    """``https://www.Example.org/A/?b=2&a=1`` gives ``org,example)/a?a=1&b=2``."""
    if not (parts := _PARTS.match(url)):
        return _plain(url)
    scheme, host, port, path, query = parts.groups("")
    host = re.sub(r"^www[0-9]*\.", "", _plain(host).strip(".[]"))
    port = "" if port in ("", _DEFAULT_PORTS[scheme.lower()]) else f":{port}"
    segments: list[str] = []
    for segment in _plain(path).split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    path = _PATH_SESSION.sub("", "/" + "/".join(filter(None, segments)))
    query = _plain(query)
    for session in _QUERY_SESSIONS:
        query = session.sub("", query, count=1)
    query = "&".join(sorted(query.split("&"), key=lambda pair: pair.split("=", 1)))
    return f"{','.join(reversed(host.split('.')))}{port}){path}{'?' if query else ''}{query}"


def _plain(text: str) -> str:
    """Return the text in lower case, escaped once, and only where it must be."""
    raw = text.encode()
    while (unescaped := unquote_to_bytes(raw)) != raw:
        raw = unescaped
    return quote_from_bytes(raw, _UNESCAPED).lower()
