"""How long to wait: between requests, after failures, and before a retry."""

MAX_RESPONSE_GAP = 60.0
MAX_BACKOFF = 600.0
MAX_RETRY_DELAY = 20.0
GIVE_UP_SECONDS = 55.0  # a minute, less the gaps around a probe


def gap(delay: float, crawl_delay: float, factor: float, response_time: float) -> float:
    """Return the least time between two requests to a host: the longest that any rule asks for.

    The multiple of the response time eases off a host as it slows down (Mercator; Heydon and Najork 1999).
    """
    return max(delay, crawl_delay, min(factor * response_time, MAX_RESPONSE_GAP))


def arrival_allowance(gap: float) -> float:
    """Return how long a request is given to reach the server, before the gap after it starts to count."""
    return min(gap, 0.25)


def backoff(failures: int) -> float:
    """Return a host's pause after this many failures in a row: 1, 2, 4 ... seconds."""
    return min(2.0 ** min(failures - 1, 20), MAX_BACKOFF) if failures > 0 else 0.0


def retry_delay(failures: int) -> float:
    """Return a page's wait after its own failures: 2, 6, 18 seconds, so that its tries outlast a short outage."""
    return min(2 * 3.0 ** min(failures - 1, 20), MAX_RETRY_DELAY)


def tries_in_time(retries: int, failures: int, elapsed: float, took: float) -> int:
    """Return how many of a page's remaining retries end within a minute of its first try, if each takes as long."""
    for tries in range(retries):
        elapsed += retry_delay(failures + tries) + took
        if elapsed > GIVE_UP_SECONDS:
            return tries
    return retries
