"""Stops a crawl at the first error that may have lost work."""

import logging
import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from crawlproject._compat.hooks import Engine
from crawlproject.model import CrawlError
from crawlproject.storage.folder import explained

logger = logging.getLogger(__name__)

ERROR = "crawl_error"


class Guard(AbstractContextManager[None]):
    """Catches an error within its ``with`` block, reports it, and stops the crawl, which then commits no more.

    Scrapy would swallow the error, and go on without the work that was lost.
    """

    def __init__(self, engine: Engine, folder: Path | None) -> None:
        self._engine = engine
        self._folder = folder
        self.error: str | None = None
        self.is_closed = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> bool:
        if not isinstance(raised, Exception):
            return False
        if self.error is None and not self.is_closed:
            try:
                with explained(self._folder):
                    raise raised
            except Exception as error:
                self._stop(error)
        return True

    def _stop(self, error: Exception) -> None:
        is_known = isinstance(error, CrawlError)
        self.error = str(error) if is_known else f"Internal error: {type(error).__name__}: {error}"
        needs_no_traceback = is_known and isinstance(error.__cause__, OSError | sqlite3.Error | None)
        logger.error("%s", self.error, exc_info=None if needs_no_traceback else error.__cause__ or error)
        self._engine.close(ERROR)
