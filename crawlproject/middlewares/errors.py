"""Download errors that are about a whole site, whichever page was asked for."""

import re

from scrapy.exceptions import CannotResolveHostError, DownloadConnectionRefusedError
from twisted.internet.error import ConnectError

from crawlproject.runtime.attempt import describe

# Each download handler wraps these in its own way, and only the words are common to all.
_BAD_CERTIFICATE = re.compile(r"certificate.verify.failed|CertificateError|VerificationError|IDMismatch", re.IGNORECASE)


def is_untrusted(error: Exception) -> bool:
    return bool(_BAD_CERTIFICATE.search(f"{describe(error)} {error}"))


def is_unreachable(error: Exception) -> bool:
    no_connection = isinstance(error, CannotResolveHostError | DownloadConnectionRefusedError | ConnectError)
    return no_connection or is_untrusted(error)


def trouble(error: Exception) -> str:
    """What to tell the user about the site."""
    if is_untrusted(error):
        return "its TLS certificate is not trusted (DOWNLOAD_VERIFY_CERTIFICATES=False accepts any)"
    return describe(error)
