"""The summary's lines about pages whose archived copies were lost."""

from collections import Counter
from collections.abc import Iterator

from crawlproject.model import Change, State
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted


class Repairs:
    """Counts the pages that a run has fetched whole because their archive file is missing or damaged."""

    MAX_FILES = 5

    def __init__(self, crawl: Crawl) -> None:
        self._repaired = Counter[str]()
        self._not_compared = 0
        self._still_lost = 0
        crawl.components.recorders.append(self._attempt_ended)

    def _attempt_ended(self, attempt: Attempt) -> None:
        visit = attempt.visit
        if attempt.lost_from is None or attempt.retry is not None:
            return
        if visit.state == State.DONE and 200 <= (visit.status or 0) < 300:
            self._repaired[attempt.lost_from] += 1
            self._not_compared += visit.change == Change.NONE
        elif visit.change == Change.NONE:  # else it has gone or moved, and needs no copy
            self._still_lost += 1

    def lines(self) -> Iterator[str]:
        if self._repaired:
            files = sorted(self._repaired)
            names = ", ".join(files[: self.MAX_FILES])
            if len(files) > self.MAX_FILES:
                names += f" and {len(files) - self.MAX_FILES:,} more"
            pages = counted(self._repaired.total(), "page")
            yield f"Repaired {pages}, fetched whole and archived again. Missing or damaged: {names}"
            if self._not_compared:
                yield f"         {self._not_compared:,} of them vary with each fetch, and could not be compared"
            yield "         If you move finished files away on purpose, set CRAWL_ARCHIVE_MOVED=True."
        if self._still_lost:
            pages = counted(self._still_lost, "page")
            yield f"No copy  of {pages} whose archive file is missing or damaged. The next refresh tries again."
