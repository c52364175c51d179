"""Tells a password, key or token from an ordinary value, by its name and its shape."""

import re
from collections.abc import Sequence

from crawlproject.formats import passwords, urls

_PASSWORD = r"pass(?:word|wd|phrase|code|wort)|(?<![a-z])pwd(?![a-z])"
_MAYBE_PASSWORD = r"(?<![a-z])(?:pass|pw)(?![a-z])|secret(?:key)?s?(?![a-z])"  # or a day pass, or a page's width
PASSWORD_NAME = re.compile(rf"(?i){_PASSWORD}|{_MAYBE_PASSWORD}")
SECRET_NAME = re.compile(
    rf"{PASSWORD_NAME.pattern}|api[-_]?key|auth(?!or(?!i[sz]))|credential|[cx]srf|cookie(?!jar)|sess(?:ion|id)|jwt|bearer"
    r"|(?<![a-z])(?:pin|otp|sid)(?![a-z])"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)(?<!continuation)(?<!continuation_)token"
)
# The end of a name says what its value is: "user[password]" is a password, and "password_policy" is not.
_END = r"(?:\d|\]|%5D)*+$"
_IS_KEY = re.compile(
    rf"(?i)(?:{_PASSWORD}|(?:api|secret)[-_]?key|access[-_]?token|(?:api|app|client)[-_]?secret){_END}"
)
_IS_PASSWORD = re.compile(rf"(?i)(?:{_PASSWORD}|client[-_]?secret){_END}")
_MAY_BE_PASSWORD = re.compile(rf"(?i)(?:{_MAYBE_PASSWORD}){_END}")
_CONTENT_NAME = re.compile(r"(?i)id$|slug|sku|cursor|next|page|continuation|view|link_text|download_slot|redirect_urls")
_USER_PARAMETER = re.compile(r"(?i)[?&;](?:user(?:_?name)?|login|e?mail)=")
_SWITCH = re.compile(r"(?i)[01]?|true|false|yes|no|on|off")
_WORD = r"(?:\d*+(?:(?:[A-Z][a-z]{2,}+)++|[a-z]{1,20}+|[A-Z]{1,20}+)\d*+|\d++)"
_WORDS = re.compile(rf"{_WORD}(?:[-_./:+ ]++{_WORD})*+")
_TOKEN = re.compile(r"(?!/|\w+://)[\w.~+/=:%|!*$-]+", re.ASCII)
_PARAMETER = re.compile(r"(?i)(?<=[?&;#])([\w.%\[-]{0,60}?(?:pass|pw|secret|key|token)[\w%\]]{0,20})=([^&#\s\"]+)")
_URL = re.compile(r"(?<![^\s\"'<(])([^\s\"'<>(/?]*+[/?][^\s\"<>]*)")  # absolute or relative
_ORIGIN = re.compile(r"((?:\w+:)+//[^/?#]*)?(.*)", re.DOTALL)
_SESSION_TOKEN_NAME = re.compile(r"(?i)[cx]srf|nonce|sess(?:ion|id|key)|tok(?:en)?$|(?<![a-z])sid$")
_PAGE_TOKEN_NAME = re.compile(r"(?i)page|next|continuation")
_LOGOUT = re.compile(r"(?i)(?:log|sign)[-_]?(?:out|off)(?![\w-])")
_LONG_PARAMETER = re.compile(r"(?<=[?&;])([^=&;?]{1,60}+)=([^&;]{8,}+)")
_LONG_SEGMENT = re.compile(r"(?<=/)[^/]{8,}+")
_HEXADECIMAL = re.compile(r"(?i)[0-9a-f-]+")


def is_words(value: str) -> bool:
    """Return whether *value* is only words and numbers, like "blue-widget-2024"."""
    return _WORDS.fullmatch(value) is not None


def looks_random(value: str, min_length: int) -> bool:
    return len(value) >= min_length and _TOKEN.fullmatch(value) is not None and not is_words(value)


def is_key(name: str, value: str) -> bool:
    """Return whether a named value is a credential. Under a name like "session" or "token", it must look like one."""
    if _IS_KEY.search(name):
        return not value.startswith(("/", "http:", "https:"))
    return name != "Cookie" and SECRET_NAME.search(name) is not None and looks_random(value, 8)


def is_login_token(name: str, value: str) -> bool:
    """Return whether a value that is part of a login is a token, and not a product's name or an account's id."""
    if SECRET_NAME.search(name):
        return _TOKEN.fullmatch(value) is not None and any(map(str.isalpha, value))
    return looks_random(value, 12) and not _CONTENT_NAME.search(name)


def without_session_tokens(url: str) -> str:
    """Return a link with "..." for each token that ties it to one session, as against cross-site request forgery.

    A token looks random, and either has such a name or stands in a link that logs out. Other random values, such as
    the id of a video or a commit, say where the link leads.
    """
    logout = _LOGOUT.search(url)
    if not logout and "=" not in url:
        return url

    def is_token(value: str) -> bool:
        return _HEXADECIMAL.fullmatch(value) is not None or looks_random(value, 8)

    def mask_parameter(match: re.Match[str]) -> str:
        name, value = match.groups()
        is_named = _SESSION_TOKEN_NAME.search(name) and not _PAGE_TOKEN_NAME.search(name)
        return f"{name}=..." if (logout or is_named) and is_token(value) else match[0]

    path, mark, query = url.partition("?")
    if logout:
        rest = _LONG_SEGMENT.sub(lambda match: "..." if is_token(match[0]) else match[0], path[logout.end() :])
        path = path[: logout.end()] + rest
    return path + _LONG_PARAMETER.sub(mask_parameter, mark + query)


def names_user(url: str) -> bool:
    return _USER_PARAMETER.search(url) is not None


def is_password_parameter(name: str, value: str, *, has_user: bool) -> bool:
    """Return whether a URL's parameter is a password. "pass=day" is one only beside a user's name."""
    if _SWITCH.fullmatch(value):
        return False
    if _MAY_BE_PASSWORD.search(name) and not _IS_PASSWORD.search(name):
        return has_user or not is_words(value)
    return _IS_PASSWORD.search(name) is not None


def hide(text: str, secrets: Sequence[str]) -> str:
    """Return *text* with "..." in place of *secrets*, and of the parameters that are named as passwords or keys.

    A URL that had one is no longer an address, so it gets the prefix "redacted:". Other URLs only lose their
    "user:password@".
    """
    if not secrets and "=" not in text and "@" not in text:
        return text
    parts = _URL.split(text)
    parts[::2] = [_mask(passwords.redact(part), secrets) for part in parts[::2]]
    parts[1::2] = [_label(url, secrets) for url in parts[1::2]]
    return "".join(parts)


def _label(url: str, secrets: Sequence[str]) -> str:
    origin, rest = _ORIGIN.findall(passwords.redact_start(url))[0]
    masked = _mask(passwords.redact_nested(rest), secrets)
    if masked == rest:
        return f"{origin}{rest}"
    return f"{urls.REDACTED}{origin.removeprefix(urls.REDACTED)}{masked}"


def _mask(text: str, secrets: Sequence[str]) -> str:
    has_user = names_user(text)

    def mask_parameter(match: re.Match[str]) -> str:
        name, value = match.groups()
        is_named = _IS_KEY.search(name) and not _SWITCH.fullmatch(value)
        return f"{name}=..." if is_named or is_password_parameter(name, value, has_user=has_user) else match[0]

    text = _PARAMETER.sub(mask_parameter, text)
    for value in sorted(secrets, key=len, reverse=True):
        if is_words(value):  # the password "secret" is in "?k=secret", but not in "/secret-santa"
            text = re.sub(rf"(?<![^=\s'\"]){re.escape(value)}(?![^&;#\s'\"])", "...", text)
        else:
            text = text.replace(value, "...")
    return text
