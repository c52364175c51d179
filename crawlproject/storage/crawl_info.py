"""What each archive file's ``warcinfo`` record says of its crawl, so that the state can be rebuilt."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from crawlproject.model import Mode

_FIELD = "crawl"


class CrawlInfo(NamedTuple):
    run: int
    mode: Mode
    follows_links: bool
    """Whether the spider is one of ours."""
    seeds: list[str]
    settings: dict[str, Any]
    """Those that decide how a response is read, by name."""
    notes: dict[str, Any]
    """Those of the run's notes that readers need."""

    def fields(self) -> dict[str, str]:
        return {_FIELD: json.dumps(self._asdict())}

    @classmethod
    def load(cls, fields: Mapping[str, str]) -> Self | None:
        """Return the information in a ``warcinfo`` record's fields. Format 1 wrote none."""
        if _FIELD not in fields:
            return None
        values = json.loads(fields[_FIELD])
        return cls(**values | {"mode": Mode(values["mode"])})
