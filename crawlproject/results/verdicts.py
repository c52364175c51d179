"""Whether what became of a URL shows it broken. Only what a visitor would meet too counts as broken."""

import re
from http.client import responses
from typing import NamedTuple

from crawlproject.model import Reason

BROKEN, UNVERIFIED, REDIRECTED = "broken", "unverified", "redirected"

# Logins, bot walls, rate limits, and addresses that want another method or other headers.
_REFUSALS = frozenset({401, 402, 403, 405, 406, 407, 408, 412, 415, 417, 418, 421, 423, 425, 426, 428, 429, 451, 503})
_DEAD_HOSTS = {
    "its host name does not resolve": re.compile("CannotResolveHost"),
    "its host refuses connections": re.compile("ConnectionRefused"),
}
# Browsers fetch a certificate that is missing from a chain, and read no robots.txt.
_OURS_ALONE = re.compile(r"certificate|VerificationError|IDMismatch|robots\.txt", re.IGNORECASE)
_NOT_ASKED = {
    Reason.ROBOTS_TXT: "robots.txt forbids the check",
    Reason.PRIVATE_ADDRESS: "its address is not public",
    Reason.URL_TOO_LONG: "longer than URLLENGTH_LIMIT",
    Reason.HOST_GIVEN_UP: "its host stopped answering, or asked for a long wait",
    Reason.IGNORED: "not asked for",
    Reason.TOO_LARGE: "too large to read",
    Reason.CRASHED: "it could not be read",
    Reason.SPIDER_ERROR: "it could not be read",
}
TELLING_REASONS = (*_NOT_ASKED, Reason.MALFORMED)
"""Those that say something even of a URL that has had no visit."""


class Verdict(NamedTuple):
    verdict: str
    reason: str
    status: int | None = None


def judge(reason: Reason, status: int | None = None, detail: str = "", *, is_leaf: bool = False) -> Verdict | None:
    """``None`` for a URL that works, redirects, or is left out by the user's settings.

    A leaf is mostly a stranger's URL, which had one try. The others have had retries, on a site known to work.
    """
    if reason == Reason.MALFORMED:
        return Verdict(BROKEN, "malformed link")
    if reason == Reason.BAD_REDIRECT:  # one to mailto: or to an app works in a browser
        return Verdict(UNVERIFIED if re.match(r"redirect to (?!https?:)[\w+.-]+:", detail) else BROKEN, detail, status)
    if reason == Reason.DOWNLOAD_ERROR:
        for text, pattern in _DEAD_HOSTS.items():
            if pattern.search(detail):
                return Verdict(BROKEN, text)
        return Verdict(UNVERIFIED if is_leaf or _OURS_ALONE.search(detail) else BROKEN, detail)
    if status and reason != Reason.REDIRECTED and (status >= 400 or status in (301, 302, 303, 307, 308)):
        is_refusal = status in _REFUSALS or status >= 600 or (status == 400 and is_leaf)
        text = f"HTTP {status} {responses.get(status, '') if status >= 400 else 'without a Location'}".rstrip()
        return Verdict(UNVERIFIED if is_refusal else BROKEN, text, status)
    if text := _NOT_ASKED.get(reason, ""):
        return Verdict(UNVERIFIED, f"{text} ({detail})" if detail else text, status)
    return None
