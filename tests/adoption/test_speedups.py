"""What the add-on does more cheaply than Scrapy has the same outcome."""

import asyncio
from contextvars import ContextVar
from types import SimpleNamespace

import pytest
from scrapy import Request
from scrapy.settings import Settings
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import _parallel_asyncio
from scrapy.utils.request import RequestFingerprinter, fingerprint
from xxhash import xxh3_64_intdigest

from crawlproject._compat.speedups import in_parallel
from crawlproject.frontier.table import UrlTable
from crawlproject.runtime.requests.keys import RequestKeys


@pytest.mark.parametrize("run", [_parallel_asyncio, in_parallel], ids=["Scrapy's", "ours"])
@pytest.mark.parametrize("count", [0, 1, 5, 40])
def test_outputs_start_in_order_and_up_to_the_limit_at_once(run, count):
    started, running, peaks, limit = [], set(), [0], 5

    async def main():
        full = asyncio.Event()

        async def process(output):
            started.append(output)
            running.add(output)
            peaks.append(len(running))
            if len(running) == min(count, limit):
                full.set()
            await full.wait()  # as a pipeline does that waits for a batch
            await asyncio.sleep(0)
            running.remove(output)

        await asyncio.wait_for(run(as_async_generator(range(count)), limit, process), 60)

    asyncio.run(main())
    assert (started, running, max(peaks)) == (list(range(count)), set(), min(count, limit))


def test_an_output_that_fails_or_sets_a_context_variable_does_not_affect_the_next():
    variable, seen = ContextVar("variable", default=None), []

    async def process(output):
        seen.append((output, variable.get()))
        variable.set(output)
        raise asyncio.CancelledError

    asyncio.run(in_parallel(as_async_generator([1, None, 3]), 100, process))
    assert seen == [(1, None), (None, None), (3, None)]


class WithFragments(RequestFingerprinter):
    def fingerprint(self, request):
        return fingerprint(request, keep_fragments=True)


@pytest.mark.parametrize("fingerprinter", [RequestFingerprinter(), WithFragments()], ids=["default", "custom"])
@pytest.mark.parametrize("room", [3, 1000])
def test_a_cached_key_is_the_fingerprint(monkeypatch, fingerprinter, room):
    monkeypatch.setattr("crawlproject.runtime.requests.keys.CACHED_KEYS", room)
    crawler = SimpleNamespace(request_fingerprinter=fingerprinter, settings=Settings())
    keys = RequestKeys(crawler, UrlTable(), (), b"", by_address=False)
    paths = ["", "/", "/a", "/a#", "/a#b", "/a#c", "/a #b", "/a?", "/a?b=1&a=2#c", "/a%23b", "/é", "/" + "a" * 600]
    kinds = [{}, {"method": "HEAD"}, {"body": "x"}, {"meta": {"verbatim_url": True}}, {"encoding": "cp1252"}]
    for request in [Request(f"http://a.test{path}", **kind) for kind in kinds for path in paths] * 2:
        assert keys.of(request) == xxh3_64_intdigest(fingerprinter.fingerprint(request))
        assert len(keys._cache) <= room
