"""Recognises the pages with which well-known bot filters challenge a visitor."""

import re

from crawlproject.formats.document import Document

MAX_SIZE = 256 * 1024

_HEADERS = (b"Cf-Mitigated", b"X-Vercel-Mitigated", b"X-Amzn-Waf-Action", b"Sg-Captcha")
# Only what a challenge page has. Many an ordinary page embeds a CAPTCHA, or a filter's monitoring script.
_MARKUP = (
    b"window._cf_chl_opt",
    b'id="px-captcha"',
    b".captcha-delivery.com/",
    b'id="anubis_challenge"',
    b'src="/_Incapsula_Resource?CWUDNSAI',
    b"/.well-known/sgcaptcha/",
)
_CHALLENGE = re.compile(b"|".join(map(re.escape, _MARKUP)))


def is_challenge(document: Document, *, noindex: bool) -> bool:
    """Return whether a response is a challenge. An indexable page that only quotes such markup is none."""
    if any(name in document.headers for name in _HEADERS):
        return True
    if document.status == 200 and not noindex:
        return False
    return _CHALLENGE.search(document.body, 0, MAX_SIZE) is not None
