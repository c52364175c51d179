"""Generated sites. Each is a function from a URL to its HTML, or None; a seed varies its names and its layout."""

import calendar as months
import itertools
import string
from functools import lru_cache
from html import escape
from random import Random
from urllib.parse import parse_qsl, urlencode, urlsplit

HOME = "http://www.site.test"


def word(rng, messages=string.ascii_lowercase):
    return "".join(rng.choices(messages, k=rng.randint(4, 7)))


def words(*seed, count=8):
    return _words(repr(seed), count)


@lru_cache(4096)  # a site repeats its frame and its teasers on every page
def _words(seed, count):
    rng = Random(seed)
    return " ".join(word(rng) for _ in range(count))


def link(href, text):
    return f'<a href="{escape(href)}">{escape(str(text))}</a> '


def html(title, body):
    frame = f"<nav>{link('/', 'Home')}</nav><p>{words('frame', count=40)}</p>"
    return f"<!doctype html><html><head><title>{title}</title></head><body>{frame}<main>{body}</main></body></html>"


def paragraphs(n):
    return [f"<p>{words(n, i, count=15 + i)} {link('/', 'home')}{words(i, n)}</p>" for i in range(6)]


def article(n):
    return html(words(n, count=3), f'<img src="/{n}.jpg">{"".join(paragraphs(n))}')


def split(url):
    parts = urlsplit(url)
    return parts.path, dict(parse_qsl(parts.query))


def address(path, query):
    return f"{path}?{urlencode(query)}" if query else path


class Items:
    """Addresses for numbered things: in the path, as words, or in the query."""

    def __init__(self, rng, count):
        self.style, self.folder, self.name = rng.choice(["path", "slug", "query"]), word(rng), word(rng)
        self.slugs = [f"{word(rng)}-{word(rng)}" if self.style == "slug" else str(n) for n in range(count)]

    def url(self, n, query=()):
        if self.style == "query":
            return address(f"/{self.folder}.php", {self.name: n, **dict(query)})
        return address(f"/{self.folder}/{self.slugs[n]}", dict(query))

    def find(self, url):
        path, query = split(url)
        slug = query.pop(self.name, None) if self.style == "query" else path.rpartition("/")[2]
        return (self.slugs.index(slug) if slug in self.slugs else None), query


class Gallery:
    """Every album at 48 addresses: four orders, three sizes, two formats and a switch."""

    def __init__(self, seed, albums=40, chain=False):
        rng = Random(seed)
        self.count, self.chain, self.items = albums, chain, Items(rng, albums)
        self.options = {word(rng): [word(rng) for _ in range(size)] for size in (4, 3, 2, 2)}
        self.defaults = {name: values[0] for name, values in self.options.items()}
        self.menu = ["one change", "every combination", "other values"][seed % 3]
        self.explicit, self.carries, self.alt = (rng.random() < 0.5 for _ in range(3))

    def url(self, n, chosen):
        return self.items.url(n, {k: v for k, v in chosen.items() if self.explicit or v != self.defaults[k]})

    def content(self, url):
        return self.items.find(url)[0]

    def __call__(self, url):
        if split(url)[0] == "/":
            first = range(1 if self.chain else self.count)
            return html("Albums", "".join(link(self.url(n, self.defaults), words(n, count=2)) for n in first))
        n, query = self.items.find(url)
        chosen = self.defaults | query
        order, size, form, _ = chosen.values()
        photos = list(range(6))
        Random(order).shuffle(photos)
        body = f"<h1>{words(n, count=2)}</h1>"
        for photo in photos:
            source, caption = f"/img/{size}/{n}-{photo}.{form}", words(n, photo, count=3)
            image = f'<img src="{source}" alt="{caption}">' if self.alt else f'<img src="{source}"><b>{caption}</b>'
            body += f"<figure>{image}</figure>"
        body += "<div>"
        if self.menu == "every combination":
            for values in itertools.product(*self.options.values()):
                body += link(self.url(n, dict(zip(self.options, values, strict=True))), " ".join(values))
        else:
            for name, values in self.options.items():
                for value in values:
                    is_plain = self.menu == "other values" and value == chosen[name]
                    body += f"<b>{value}</b> " if is_plain else link(self.url(n, chosen | {name: value}), value)
        body += "</div>"
        if self.chain and n + 1 < self.count:
            body += link(self.url(n + 1, chosen if self.carries else self.defaults), "Next album")
        return html(words(n, count=2), body)


class Shop:
    """Listings that are sorted, filtered in three ways and paginated."""

    def __init__(self, seed, products=300, per_page=12):
        rng = Random(seed)
        self.count, self.per_page = products, per_page
        self.path, self.sort, self.page = f"/{word(rng)}", word(rng), word(rng)
        self.orders = [word(rng) for _ in range(4)]
        self.filters = {word(rng): [word(rng) for _ in range(size)] for size in (6, 5, 4)}
        self.traits = [{name: rng.choice(values) for name, values in self.filters.items()} for _ in range(products)]
        self.window, self.summary = rng.choice([1, 3]), rng.random() < 0.5

    def content(self, url):
        path = split(url)[0]
        return int(path.rpartition("/")[2]) if path.startswith("/product/") else None

    def matching(self, query):
        chosen = {name: value for name, value in query.items() if name in self.filters}
        return [n for n, traits in enumerate(self.traits) if chosen.items() <= traits.items()]

    def listings(self):
        """How many addresses the listing has."""
        choices = itertools.product(
            *([(name, v) for v in values] + [(None, None)] for name, values in self.filters.items())
        )
        pages = sum(max(1, -(-len(self.matching(dict(choice))) // self.per_page)) for choice in choices)
        return pages * (len(self.orders) + 1)

    def __call__(self, url):
        path, query = split(url)
        if path == "/":
            return html("Shop", link(self.path, "All products"))
        if (n := self.content(url)) is not None:
            return html(words(n, count=2), f"<p>{words(n, count=30)}</p>{link(self.path, 'Back')}")
        page, found = int(query.pop(self.page, 1)), self.matching(query)
        if self.sort in query:
            Random(query[self.sort]).shuffle(found)

        def to(changes, text):
            return link(address(path, dict(sorted((query | changes).items()))), text)

        body = f"<p>Page {page}: {len(found)} products</p>" if self.summary else ""
        for name, values in (*self.filters.items(), (self.sort, self.orders)):
            body += f"<p>{''.join(to({name: value}, value) for value in values)}</p>"
        for n in found[(page - 1) * self.per_page : page * self.per_page]:
            body += f"<li>{link(f'/product/{n}', words(n, count=2))} <span>${n % 37 + 5}.99</span></li>"
        for other in range(max(1, page - self.window), page + self.window + 1):
            if other != page and (other - 1) * self.per_page < len(found):
                body += to({self.page: other} if other > 1 else {}, other)
        return html("Products", body)


class Parameters:
    """Items with idle parameters, and one that changes the page of a share of them."""

    def __init__(self, seed, share):
        rng = Random(seed)
        self.count = rng.choice([40, 60, 100, 150])
        self.items = Items(rng, self.count)
        self.options = {word(rng): [word(rng) for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(2, 3))}
        self.vital = rng.choice(list(self.options))
        values = self.options[self.vital]
        self.default = values[0] if len(values) > 1 and rng.random() < 0.5 else None
        many = max(1, round(share * self.count))
        some = rng.sample(range(self.count), many) if rng.random() < 0.7 else range(self.count - many, self.count)
        self.affected, self.combines = set(some), rng.random() < 0.5

    def content(self, url):
        n, query = self.items.find(url)
        value = query.get(self.vital, self.default) if n in self.affected else self.default
        return None if n is None else (n, value)

    def variants(self):
        return {(n, value) for n in self.affected for value in self.options[self.vital] if value != self.default}

    def __call__(self, url):
        if split(url)[0] == "/":
            return html("Items", "".join(link(self.items.url(n), words(n, count=2)) for n in range(self.count)))
        n, query = self.items.find(url)
        body = f"<p>{words(n)}</p><p>{words(self.content(url), count=4)}</p>"
        for name, values in self.options.items():
            for value in values:
                body += link(
                    self.items.url(n, sorted(((query if self.combines else {}) | {name: value}).items())), value
                )
        return html(words(n, count=2), body)


def entered(first, pages):
    """A site whose home page links to one address."""
    return lambda url: html("Home", link(first, "Enter")) if url == f"{HOME}/" else pages(url)


def calendar(seed, events=(), days=False):
    """Endless in both directions. ``events`` are the months, counted from the first, that have any."""
    rng = Random(seed)
    folder, name, start = word(rng), word(rng), 2031 * 12
    names = [word(rng) for _ in range(12)]

    def at(month):
        year, number = divmod(month, 12)
        forms = (
            f"/{folder}/{year}/{number + 1:02}",
            f"/{folder}?{name}={month}",
            f"/{folder}?{name}={year}-{number + 1}",
        )
        known[HOME + forms[seed % 3]] = month
        return forms[seed % 3]

    def page(url):
        if url not in known:
            return html("Day", f"<p>Nothing on {escape(url)}</p>")
        month = known[url]
        year, number = divmod(month, 12)
        body = f"<h1>{names[number]} {year}</h1><table>"
        for week in months.monthcalendar(year, number + 1):
            cells = (link(f"/day/{year}/{number + 1}/{day}", day) if days and day else day or "" for day in week)
            body += f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        body += f"</table><p>{words(month) if month - start in events else 'No events'}</p>"
        return html("Calendar", body + link(at(month - 1), names[number - 1]) + link(at(month + 1), "Next"))

    known = {}
    site = entered(at(start), page)
    site.month = lambda url: known[url] - start if url in known else None
    return site


def growing_paths(seed):
    rng = Random(seed)
    steps = [word(rng) for _ in range(1 + seed % 3)]
    body = '<img src="logo.png">' + "".join(link(f"{step}/", step) for step in steps)
    return entered("/files/", lambda url: html("Files", f"<h1>Index of {split(url)[0]}</h1>{body}"))


def fresh_tokens(seed):
    """Five real pages, whose every link has a new token: in the query, or in the path."""
    rng, counter = Random(seed), itertools.count(1)
    name, paths = word(rng), [word(rng) for _ in range(5)]

    def to(path):
        token = f"{rng.getrandbits(64):016x}"
        return [f"/{path}?{name}={token}", f"/{token}/{path}", f"/{path}?{name}={next(counter)}"][seed % 3]

    def page(url):
        path = split(url)[0].rpartition("/")[2]
        return html(path, f"<p>{words(path)}</p>{''.join(link(to(other), other) for other in paths)}")

    return entered(to(paths[0]), page)


def facets(seed):
    """Ten things behind a dozen filters, in the query or in the path."""
    rng = Random(seed)
    names = [word(rng) for _ in range(12)]

    def page(url):
        path, query = split(url)
        chosen = sorted(query or filter(None, path.split("/")[2:]))
        things = [n for n in range(10) if all(Random(f"{n}{name}").random() < 0.8 for name in chosen)]
        body = f"<p>{len(things)} found for {', '.join(chosen)}</p>" + "".join(f"<li>{words(n)}</li>" for n in things)
        for name in names:
            toggled = sorted(set(chosen) ^ {name})
            body += link(
                address("/find/", dict.fromkeys(toggled, 1)) if seed % 2 else "/find/" + "/".join(toggled), name
            )
        return html("Find", body)

    return entered("/find/", page)


def soft_404s(seed):
    def page(url):
        rng = Random(url)
        names = [word(rng) if seed % 2 else rng.randrange(10**6) for _ in range(3)]
        tips = "".join(link(f"/wiki/{name}", name) for name in names)
        return html("Not found", f"<p>Sorry, there is no {split(url)[0]}.</p><p>Try {tips}</p>")

    return entered("/wiki/missing", page)


def subdomains(seed):
    def page(url):
        rng = Random(url)
        names = [word(rng) if seed % 2 else f"s{rng.randrange(10**6)}" for _ in range(3)]
        others = "".join(link(f"http://{name}.site.test/", name) for name in names)
        return f"<title>Welcome</title><h1>Welcome to {urlsplit(url).hostname}</h1>{others}"

    return entered("http://first.site.test/", page)


def empty_pages(seed):
    """A pager that goes on past the end of its list."""
    name, size = word(Random(seed)), [1, 20, 50][seed % 3]

    def page(url):
        number = int(split(url)[1][name]) // size
        pager = "".join(link(f"/list?{name}={n * size}", n + (size > 1)) for n in range(max(1, number - 3), number + 4))
        return html("List", f"<p>Page {number + (size > 1)}: nothing here</p>{pager}")

    return entered(f"/list?{name}={size}", page)


def chain(seed, length, body):
    """Numbered pages, each linked only from the one before."""
    items = Items(Random(seed), length)

    def page(url):
        n = items.find(url)[0]
        if n is None:
            return html("Thing", f"<p>{words(url)}</p>")
        return html("List", body(n) + (link(items.url(n + 1), "Next") if n + 1 < length else ""))

    site = entered(items.url(0), page)
    site.urls = [HOME + items.url(n) for n in range(length)]
    return site


def shell(seed, length=300):
    items = Items(Random(seed), length)
    markup = '<div id="app"></div><script src="/app.js"></script>'
    markup += "".join(link(items.url(n), "Page") for n in range(length))

    def site(url):
        return markup

    site.urls = [HOME + items.url(n) for n in range(length)]
    return site


def forms(seed):
    """Five articles, each with many edit forms that say noindex."""

    def page(url):
        path = split(url)[0]
        if path == "/edit":
            return '<meta name="robots" content="noindex">' + html("Edit", words(seed, url))
        targets = [f"/{n}" for n in range(5)] if path == "/" else [f"/edit?part={path[1:]}{n}" for n in range(20)]
        return html("Article", words(seed, path) + "".join(link(target, "Go") for target in targets))

    return page


TRAPS = {
    "calendar": calendar,
    "calendar with a page for each day": lambda seed: calendar(seed, days=True),
    "growing paths": growing_paths,
    "fresh tokens": fresh_tokens,
    "facets": facets,
    "empty pages of a list": empty_pages,
    "soft 404s": soft_404s,
    "sub-domains": subdomains,
}
