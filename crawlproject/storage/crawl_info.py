"""What each archive file's ``warcinfo`` record says of its crawl, so that the state can be rebuilt."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from crawlproject.model import Mode
from crawlproject.storage import versions

FORMAT = 1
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
        return {_FIELD: json.dumps(versions.stamped(self._asdict(), FORMAT))}

    @classmethod
    def load(cls, fields: Mapping[str, str]) -> Self | None:
        """Return the information in a ``warcinfo`` record's fields. A folder of format 1 has none."""
        if _FIELD not in fields:
            return None
        values = versions.load_json("The archive's description of its crawl", fields[_FIELD], FORMAT)
        values["mode"] = Mode(values["mode"])
        return cls(**values)
