"""When each page of a collection changed: recorded, or generated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from strategies.contract import Floats

SPREAD = 1.7
"""Of the logarithm of generated rates. The busiest tenth of the pages then has about two thirds of the changes."""
BUSIEST = 200
"""No generated page changes more than this many times as often as the median one."""
BURST_SPEED = 10
"""Within a burst, changes come this many times as fast."""


@dataclass(frozen=True)
class Changes:
    names: Sequence[str]
    times: Sequence[Sequence[float]]
    """For each page, the days on which it changed, in order, counted from the start."""
    days: float
    """How long the pages were watched."""

    def __len__(self) -> int:
        return len(self.times)


def generate(pages: int, days: float, median_gap: float, burst: float = 1, seed: int = 0) -> Changes:
    """Generate changes at log-normal rates, in bursts of ``burst`` on average. 1 gives a Poisson process."""
    random = np.random.default_rng(seed)
    times = []
    for rate in np.minimum(random.lognormal(0, SPREAD, pages), BUSIEST) / median_gap:
        starts = random.uniform(0, days, random.poisson(rate * days / burst))
        sizes = random.geometric(1 / burst, len(starts))
        delays: Floats = random.exponential(1 / rate / BURST_SPEED, sizes.sum()).cumsum()
        delays -= np.repeat(delays[sizes.cumsum() - sizes], sizes)
        times.append(np.sort((np.repeat(starts, sizes) + delays) % days).tolist())
    return Changes([str(page) for page in range(pages)], times, days)
