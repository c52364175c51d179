"""Conditions in SQL on a row of ``visits``. Exports and prunes must agree on when a page came and went."""

from crawlproject.model import Change, Reason, State

_DONE = f"state IN ({State.DONE}, {State.AWAITING})"
# A redirect that is no change only passes through a login, and leads back.
_HAS_MOVED = f"reason = {Reason.REDIRECTED} AND change = {Change.CHANGED}"

SHOWS_PAGE = f"({_DONE} AND status BETWEEN 200 AND 299 AND reason != {Reason.REDIRECTED})"
"""The visit found a page at its URL."""
ENDS_PAGE = f"({_DONE} AND (status IN (404, 410) OR {_HAS_MOVED}) OR reason = {Reason.ERASED})"
"""The page has gone, moved or been erased. A visit that merely failed neither shows nor ends it."""
