"""``python with_aiohttp.py CONNECTIONS URL ...``: the limit for Python, which parses and stores nothing."""

import asyncio
import sys

import aiohttp


async def fetch(connections: int, urls: list[str]) -> None:
    async def work(session: aiohttp.ClientSession) -> None:
        while urls:
            async with session.get(urls.pop()) as response:
                await response.read()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(connections)))


if __name__ == "__main__":
    asyncio.run(fetch(int(sys.argv[1]), sys.argv[2:]))
