"""Removes "user:password@" from URLs, and from text that contains URLs."""

import re

_IN_TEXT = re.compile(
    r"""
    ( :// | \bhttps?:[/\\]++ | (?<![^\s"<])https?:(?![/\\]) | (?<![^\s"'(<=])// )
    # In "?to=http://a.test&mail=ann@b.test", the "@" belongs to the next parameter.
    (?! [\w.-]++ (?::\d++)? [&;,] [^\s:@]*+ @ )
    (?: [^\s/\\?#"<>]* @
        # What is no port must be a password, with a "/", "?" or "#" that should have been escaped.
      | [^\s/\\?#"<>:@\[]*+ : (?!\d*+(?![\w%!$*+~^-])) [^\s"<>@]{1,128}+ @ )
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Browsers take backslashes for slashes, and need none at all after "http:".
_IN_URL = re.compile(r"^((?:https?:[/\\]*+|(?:[a-z][a-z0-9+.-]*:)?[/\\]{2,}+))[^/?#]*@", re.IGNORECASE)
_NESTED = re.compile(r"(?<=://)[^/?#\s<>:&;,@]*+:(?!\d++[&;,])[^/?#\s<>]*@")  # a user's name alone is no secret
_URL_HEADERS = {b"location", b"content-location", b"referer"}
_IN_SEED = re.compile(r"(?<![^\s,;|/])[^\s,;|/:@]++:(?!//)(?<!mailto:)[^\s@]{0,128}+@")
_IN_ARGUMENT = re.compile(r"(?<=//)[^/\s]+@|(?<=[=,\s])[^/\s,=:@]+:(?!//)[^/\s]*@")  # a seed may have no scheme


def redact(text: str) -> str:
    """Remove "user:password@" from every URL in a text."""
    return _IN_TEXT.sub(r"\1", text) if "@" in text else text


def redact_seed(text: str) -> str:
    """Remove the credentials from a bad seed, which may have lost or mangled its scheme."""
    return _IN_SEED.sub("", redact(text))


def redact_start(url: str) -> str:
    """Remove the "user:password@" before one URL's host and nothing else, so that it leads to the same page."""
    return _IN_URL.sub(r"\1", url) if "@" in url else url


def redact_nested(url: str) -> str:
    """Remove "user:password@" from the URLs that are quoted inside *url*."""
    return _NESTED.sub("", url)


def redact_url(url: bytes) -> bytes:
    """Remove the credentials from one URL, and nothing else, so that it still leads to the same page."""
    return redact_start(url.decode("latin-1")).encode("latin-1")


def redact_header(name: bytes, value: bytes) -> bytes:
    text = value.decode("latin-1")
    text = redact_nested(redact_start(text)) if name.lower() in _URL_HEADERS else redact(text)
    return text.encode("latin-1").strip()


def mask_argument(word: str) -> str:
    """Replace the credentials in a command's argument by "...@", which shows the user what to type again."""
    return _IN_ARGUMENT.sub("...@", word)


def redact_feed(uri: str) -> str:
    """Remove all that may be secret from a feed's URI: its credentials, even if badly escaped, and its query."""
    scheme, joint, rest = uri.partition("://")
    if not joint or scheme == "file":
        return uri
    if ":" in rest.partition("@")[0] or "@" in rest.partition("/")[0]:
        rest = rest.rpartition("@")[2]
    return f"{scheme}://{rest.partition('?')[0]}"
