"""The summary's lines about sites whose answers are doubted."""

import json
import re
import shlex
import time
from collections.abc import Iterator, Sequence

from crawlproject.formats.printing import printable
from crawlproject.frontier.hosts import Site
from crawlproject.reporting.words import and_more

MAX_SITES = 10


def lines(sites: Sequence[Site]) -> Iterator[str]:
    for site in sites[:MAX_SITES]:
        since = time.strftime("%Y-%m-%d %H:%M", time.localtime(site.doubt["since"] if site.doubt else None))
        yield printable(f"Doubted  {site.origin}, since {since}: {site.trouble}")
    yield from and_more(len(sites), MAX_SITES, " sites")
    if sites:
        pattern = re.escape(f"{sites[0].origin}/").replace("\\.", "[.]").replace("\\-", "-")
        setting = shlex.quote(f"CRAWL_ACCEPT_AFTER={json.dumps({f'^{pattern}': 0})}")
        yield "         Nothing was replaced or removed, and the next run tries again."
        yield printable(f"         If the site has really gone or moved, run once with -s {setting}")
