"""Sites that were written apart from the rules, and on which earlier rules lost pages or fetches."""

from random import Random
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.duplicates.support import Crawl
from tests.support import page

ORDERS = [("auto", 1), ("bfs", 8), ("dfs", 1)]


def prose(key, count=12):
    rng = Random(str(key))
    return " ".join("".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(3, 7))) for _ in range(count))


@pytest.mark.parametrize("order", ORDERS)
def test_an_archive_by_year_month_and_day_gives_every_article(order):
    levels = [[f"{year}/" for year in range(2015, 2025)], [f"{month:02}/" for month in range(1, 13)], ["01/", "15/"]]

    def site(url):
        path = urlsplit(url).path
        if not path.endswith("/"):
            return page(title=prose(path, 3), text=f"<p>{prose(path, 60)}</p>")
        return page("../", *[*levels, [f"{prose(path, 1)}.html"]][path.count("/") - 1], title=f"Archive {path}")

    assert sum(url.endswith(".html") for url in Crawl(site, *order).run().fetched) == 10 * 12 * 2


@pytest.mark.parametrize("width", [2, 10])
def test_a_tree_of_folders_without_leaves_ends_however_wide(width):
    def site(url):
        path = urlsplit(url).path
        return page("/t/") if path == "/" else page(*(f"{name}/" for name in "abcdefghij"[:width]), text=f"At {path}")

    assert len(Crawl(site, "auto", 8).run(101).fetched) <= 100


@pytest.mark.parametrize(
    "body",
    [
        lambda n, rng: f'<img src="/photo.jpg?id={n}">',
        lambda n, rng: "".join(f"<li>Departs {rng.randint(0, 23)}:{rng.randint(10, 59)}" for _ in range(9)),
        lambda n, rng: "".join(f"<li>{rng.getrandbits(160):040x}" for _ in range(9)),
        lambda n, rng: "<p>" + "".join(chr(0x1F600 + rng.randrange(60)) for _ in range(30)),
    ],
    ids=["photos by query", "timetables", "checksums", "emoji"],
)
def test_a_chain_without_words_is_fetched_whole(body):
    def site(url):
        number = int(url.rpartition("/")[2] or 0)
        return page(*[(f"/p/{number + 1}", "next")] * (number < 79), text=body(number, Random(number)) + "<hr>")

    assert len(Crawl(site).run().fetched) == 80


@pytest.mark.parametrize("order", ORDERS)
def test_a_gallery_whose_links_spell_out_every_parameter(order):
    choices = {"sort": ["name", "date", "size", "rating"], "size": "sml", "type": ["jpg", "png"], "hide": "01"}

    def site(url):
        _, _, path, query, _ = urlsplit(url)
        if path == "/":
            return page(*((f"/album/{number}", prose(number, 2)) for number in range(40)))
        view = {name: values[0] for name, values in choices.items()} | dict(parse_qsl(query))
        figures = [
            f'<figure><img src="/i{path}/{n}_{view["size"]}.{view["type"]}"><figcaption>{prose((path, n), 4)}</figure>'
            for n in Random(view["sort"]).sample(range(8), 8)
        ]
        links = [(f"?{urlencode(view | {name: value})}", value) for name in choices for value in choices[name]]
        return page(*links, title=prose(path, 2), text="".join(figures))

    fetched = Crawl(site, *order).run().fetched
    assert len({urlsplit(url).path for url in fetched}) == 41
    assert len(fetched) <= 100
