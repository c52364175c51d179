"""`scrapy crawl check` beside an unthrottled linkchecker, on Debian's manuals, with off-site checks off."""

import csv
import resource
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import rig
from crawlproject.formats import urls
from crawlproject.results.broken import broken
from crawlproject.results.source import Source
from tests.support.crawls import environment

CONNECTIONS = 10  # as many as linkchecker has threads
# linkchecker lifts its limit only for a server that sends this header.
UNTHROTTLED = 'add_header LinkChecker "yes" always;'


def _clocks() -> tuple[float, float]:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic(), usage.ru_utime + usage.ru_stime


def ours(seed: str) -> set[str]:
    with rig.crawls() as crawl:
        settings = {"CRAWL_CHECK_OFFSITE": False, "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS}
        run = crawl(seed, spider="check", timeout=3600, **settings)
        if run.status not in (0, 4) or run.refused:
            raise SystemExit(f"The check failed: {run}")
        with closing(Source([crawl.folder])) as source:
            return {row.url for row in broken(source.store)}


def linkchecker(seed: str) -> set[str]:
    """It asks no other host without --check-extern, and the tests' stub resolver would not let it."""
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "linkcheckerrc")
        config.write_text("[checking]\nmaxrequestspersecond=100000\n")
        command = [rig.need("linkchecker", "linkchecker"), "-f", config, "-o", "csv", "--no-status", seed]
        env = environment(Path(home)) | dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), home)
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        raise SystemExit(f"linkchecker failed: {done.stderr}")
    rows = csv.DictReader((line for line in done.stdout.splitlines() if not line.startswith("#")), delimiter=";")
    return {urls.link(row["url"]) or row["url"] for row in rows if row["valid"] == "False"}


def main() -> None:
    for folder in map(rig.manual, rig.MANUALS):
        print(folder.parent.name)
        found = {}
        with rig.nginx(folder, UNTHROTTLED) as server:
            for name, checker in (("check", ours), ("linkchecker", linkchecker)):
                before = _clocks()
                found[name] = checker(server.url("/index.html"))
                wall, cpu = (now - then for now, then in zip(_clocks(), before, strict=True))
                print(f"  {name:12} {wall:6.1f} s  {cpu:6.1f} s of CPU  {len(found[name]):4} broken", flush=True)
        for name, other in (("linkchecker", "check"), ("check", "linkchecker")):
            print(f"  only {name}: {', '.join(sorted(found[name] - found[other])) or 'none'}")


if __name__ == "__main__":
    main()
