"""Thirty unattended nights on a changing site, with every kind of fault mixed in."""

import os
import shutil
from random import Random

import pytest

from tests.detect.nights import FAULTS, Index, Site, agrees
from tests.support.server import prose

MISHAPS = ["kill", "kill", "lost archive", "zeroed archive", "restored backup", "damaged state"]


class Nights:
    def __init__(self, serve, crawl, seed):
        self.rng, self.crawl, self.site = Random(seed), crawl, Site(24)
        self.server, self.index = serve(self.site), Index(crawl)
        self.true_texts = {}  # url -> every text that it has ever had

    def edit(self, night):
        rng, site = self.rng, self.site
        for path in rng.sample(sorted(site.texts), rng.randrange(4)):
            site.texts[path] = rng.choice([prose((path, night)), site.texts[path].replace("</p>", f" n{night}</p>")])
        for path in rng.sample(sorted(site.texts.keys() - {"/"}), rng.randrange(2)):
            del site.texts[path]
        for number in range(rng.randrange(3)):
            path = f"/n{night}-{number}"
            site.texts[path] = prose(path)
            site.links.insert(rng.randrange(len(site.links)), path)
        site.texts["/"] = site.texts["/"].replace("</p>", f" d{night}</p>")
        self.note_texts()

    def note_texts(self):
        for url, text in self.site.expected(self.server).items():
            self.true_texts.setdefault(url, set()).add(text)

    def suffer(self, mishap):
        crawl, folder = self.crawl, self.crawl.folder
        file = self.rng.choice(sorted((folder / "archive").iterdir()))
        if mishap == "kill":
            before, pages = len(self.server.requests), self.rng.randrange(2, 24)
            run = crawl.start(CRAWL_MODE="refresh", DOWNLOAD_DELAY=0.005)
            run.wait_until(lambda: len(self.server.requests) - before >= pages or run.status is not None).kill()
        elif mishap == "lost archive":
            file.unlink()
        elif mishap == "zeroed archive":
            size = file.stat().st_size
            os.truncate(file, size // 2)
            os.truncate(file, size)
        elif mishap == "restored backup":
            shutil.rmtree(folder)
            shutil.copytree(crawl.cwd / "backup", folder)
        elif mishap == "damaged state":
            os.truncate(folder / "state.sqlite", 10_000)
            assert crawl.scrapy("folder", "verify", folder).status == 4
            assert crawl.scrapy("folder", "rebuild", folder).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("CRAWL_TEST_NIGHTS", 1))))
def test_the_index_never_loses_a_live_page_and_equals_the_site_after_each_good_night(serve, crawl, seed):
    nights = Nights(serve, crawl, seed)
    site, server, index, rng = nights.site, nights.server, nights.index, nights.rng
    nights.note_texts()
    assert crawl(server.url()).status == 0
    index.update()
    shutil.copytree(crawl.folder, crawl.cwd / "backup")
    faults, mishaps = [*FAULTS, *[None] * 20], [*MISHAPS * 2, *[None] * 18]
    rng.shuffle(faults)
    rng.shuffle(mishaps)

    for night, (fault, mishap) in enumerate(zip(faults, mishaps, strict=True)):
        story = f"night {night}: {fault}, {mishap}"
        nights.edit(night)
        site.fail(fault, after=rng.choice([0, 0, 8]) if fault != "robots" and mishap != "kill" else 0)
        nights.suffer(mishap)
        run = crawl(CRAWL_MODE="refresh")
        assert run.status == (3 if fault else 0), (story, run)

        before, expected = dict(index.texts), site.expected(server)
        is_whole = index.update(may_start_over=mishap in ("restored backup", "damaged state"))
        for url, text in index.texts.items():
            assert any(true in text for true in nights.true_texts.get(url, ())), (story, url, text)
        assert not is_whole or before.keys() & expected.keys() <= index.texts.keys(), story
        if not fault:
            assert agrees(index.texts, expected), story
            if rng.random() < 0.5:
                shutil.rmtree(crawl.cwd / "backup")
                shutil.copytree(crawl.folder, crawl.cwd / "backup")
