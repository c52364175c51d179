"""Tells the user which of the browser's requests were not sent, since a page may be empty for lack of one."""

from collections import Counter
from collections.abc import Iterator

from scrapy.statscollectors import StatsCollector

from crawlproject.runtime.rendering.blocks import Block
from crawlproject.wording import counted


def lines(stats: StatsCollector) -> Iterator[str]:
    counts = +Counter({why: stats.get_value(why.stat, 0) for why in Block if why != Block.NOT_NEEDED})
    if counts:
        reasons = ", ".join(f"{count:,} {why}" for why, count in counts.most_common())
        yield f"Blocked  {counted(counts.total(), 'request')} of rendered pages: {reasons}"
