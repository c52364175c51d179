"""A web shop for crawls to get lost in. ``python -m tests.support.shop --help`` says how to serve it by hand.

It has what shops have: listings whose filters combine, sort orders, pagination, colour variants, and links that
fill a cart or log out. Like many shops, it has no robots.txt and marks no link as nofollow.
"""

import argparse
import random
from contextlib import closing, suppress
from dataclasses import dataclass
from http.cookies import SimpleCookie
from itertools import islice
from pathlib import Path
from time import sleep
from urllib.parse import parse_qsl, urlencode

from tests.support.server import Reply, Server, redirect

SPIDER = Path(__file__).with_name("shop_spider.py")
PAGE_SIZE = 12
CATEGORIES = ["chairs", "tables", "lamps", "rugs", "shelves", "sofas", "mirrors", "desks", "beds", "vases"]
BRANDS = ["alder", "birke", "corvo", "dunmore", "elling", "fjord"]
COLOURS = ["black", "white", "grey", "red", "green", "blue", "yellow", "brown"]
MATERIALS = ["oak", "pine", "steel", "wool", "glass"]
PRICE_BANDS = ["0-99", "100-199", "200-299", "300-399"]
FACETS = {"brand": BRANDS, "colour": COLOURS, "material": MATERIALS, "price": PRICE_BANDS}
SORT_KEYS = {
    "name": lambda product: product.name,
    "newest": lambda product: -product.id,
    "price-asc": lambda product: product.price,
    "price-desc": lambda product: -product.price,
}
INFORMATION = ["about", "delivery", "returns", "privacy", "contact"]


@dataclass(frozen=True)
class Product:
    id: int
    name: str
    category: str
    brand: str
    material: str
    colours: list  # the product's own page shows the first, and each of the others is a variant
    price: int
    description: str
    related: list  # ids

    @property
    def path(self):
        return f"/product/{self.name.lower().replace(' ', '-')}-{self.id}"

    @property
    def variants(self):
        """The path of the page that shows each colour."""
        return {self.colours[0]: self.path} | {colour: f"{self.path}?colour={colour}" for colour in self.colours[1:]}

    def matches(self, filters):
        """Say whether the product has, for each facet, the value that *filters* asks for."""
        values = {
            "brand": [self.brand],
            "colour": self.colours,
            "material": [self.material],
            "price": [PRICE_BANDS[self.price // 100]],
        }
        return all(value in values[facet] for facet, value in filters.items())


class Shop:
    """The routes of a shop with *size* products: give it to a Server, or to the ``serve`` fixture."""

    def __init__(self, size=500):
        self.products = {number: _make_product(number, size) for number in range(1, size + 1)}
        self._by_path = {product.path: product for product in self.products.values()}

    def products_in(self, paths):
        """Return the ids of the products whose own page is among *paths*. A variant's page doesn't count."""
        return {self._by_path[path].id for path in paths if path in self._by_path}

    @property
    def variant_paths(self):
        return {path for product in self.products.values() for path in product.variants.values()} - set(self._by_path)

    def __call__(self, request):
        path, _, query_string = request.path.partition("?")
        query = dict(parse_qsl(query_string))
        cookies = SimpleCookie(request.headers.get("Cookie", ""))
        cart = cookies["cart"].value.split(".") if "cart" in cookies else []
        if path == "/cart/add":
            return self._add_to_cart(cart, query.get("id", ""))
        if path == "/logout":
            return Reply(302, {"Location": "/", "Set-Cookie": "cart=; Path=/; Max-Age=0"})
        if path == "/account":
            return redirect("/login")
        if path.startswith("/media/"):
            picture = f'<svg xmlns="http://www.w3.org/2000/svg"><desc>{_sentence(random.Random(path))}</desc></svg>'
            return Reply(headers={"Content-Type": "image/svg+xml"}, body=picture)
        if content := self._content(path, query, cart):
            return _layout(*content, cart)
        return None

    def _add_to_cart(self, cart, number):
        if not self._products_with([number]):
            return None
        kept = ".".join([*cart, number][-100:])  # a cookie holds 4 kB
        return Reply(302, {"Location": "/cart", "Set-Cookie": f"cart={kept}; Path=/"})

    def _products_with(self, numbers):
        """Return the products with these ids, which are text from a client."""
        ids = [int(number) for number in numbers if number.isdecimal()]
        return [self.products[number] for number in ids if number in self.products]

    def _content(self, path, query, cart):
        """Return a page's title, canonical path and main part, or None if there is no such page."""
        folder, _, name = path.rpartition("/")
        if path == "/":
            return "Furniture for every room", path, _cards(islice(self.products.values(), 8))
        if path == "/cart":
            return "Your cart", path, _cards(self._products_with(cart)) or "<p>Your cart is empty.</p>"
        if path == "/login":
            return "Log in", path, '<form method="post"><input name="email"><input name="pw" type="password"></form>'
        if folder == "/help" and name in INFORMATION:
            return name.title(), path, _paragraphs(random.Random(path))
        if folder == "/category" and name in CATEGORIES:
            return self._listing(name, query)
        if path in self._by_path:
            return self._product_page(self._by_path[path], query)
        return None

    def _listing(self, category, query):
        path = f"/category/{category}"
        filters = {facet: query[facet] for facet in FACETS if facet in query}
        found = [p for p in self.products.values() if p.category == category and p.matches(filters)]
        chosen = dict(filters)
        if query.get("sort") in SORT_KEYS:
            chosen["sort"] = query["sort"]
            found.sort(key=SORT_KEYS[query["sort"]])
        starts = {str(number): start for number, start in enumerate(range(0, len(found) or 1, PAGE_SIZE), 1)}
        page = query.get("page", "1")
        if page not in starts:
            return None

        def link(text, **changes):
            pairs = sorted((name, value) for name, value in (chosen | changes).items() if value)
            return _link(f"{path}?{urlencode(pairs)}".removesuffix("?"), text)

        sidebar = [link(f"Remove {facet}", **{facet: None}) for facet in filters]
        for facet in [facet for facet in FACETS if facet not in filters]:
            counts = {value: sum(product.matches({facet: value}) for product in found) for value in FACETS[facet]}
            sidebar += [link(f"{value} ({count})", **{facet: value}) for value, count in counts.items() if count]
        sorting = [link(order, sort=order) for order in SORT_KEYS]
        pager = [link(number, page=None if number == "1" else number) for number in starts if number != page]
        main = (
            f'<aside class="filters">{" ".join(sidebar)}</aside><p>{len(found)} products</p>'
            f'<div class="toolbar">Sort by {" ".join(sorting)}</div>'
            f'{_cards(found[starts[page] :][:PAGE_SIZE])}<div class="pager">{" ".join(pager)}</div>'
        )
        canonical = path if page == "1" else f"{path}?page={page}"
        return category.title(), canonical, main

    def _product_page(self, product, query):
        colour = query.get("colour", product.colours[0])
        if colour not in product.colours:
            return None
        swatches = [_link(path, name) for name, path in product.variants.items()]
        main = (
            f'<nav class="breadcrumb">{_link(f"/category/{product.category}", product.category.title())}</nav>'
            f'<img src="/media/{product.id}-{colour}.svg" alt="{product.name} in {colour}">'
            f'<p>Article <span class="sku">{product.id}-{colour}</span>, in {colour} {product.material}, by '
            f"{_link(f'/category/{product.category}?brand={product.brand}', product.brand.title())}</p>"
            f'<p class="price">${product.price + 5 * product.colours.index(colour)}.00</p>'
            f'<div class="swatches">{" ".join(swatches)}</div>{_link(f"/cart/add?id={product.id}", "Add to cart")}'
            f'<div class="description">{product.description}</div>'
            f"<h2>You may also like</h2>{_cards(self.products[number] for number in product.related)}"
        )
        return product.name, product.path, main


def _make_product(number, size):
    rng = random.Random(f"product {number}")
    others = [other for other in rng.sample(range(1, size + 1), min(size, 5)) if other != number]
    return Product(
        id=number,
        name=f"{_word(rng)} {_word(rng)}".title(),
        category=rng.choices(CATEGORIES, weights=range(len(CATEGORIES) + 2, 2, -1))[0],
        brand=rng.choice(BRANDS),
        material=rng.choice(MATERIALS),
        colours=rng.sample(COLOURS, rng.choice([1, 1, 2, 3, 4])),
        price=rng.randrange(10, 380),
        description=_paragraphs(rng),
        related=others[:4],
    )


def _word(rng):
    return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(rng.randint(2, 3)))


def _sentence(rng):
    return " ".join(_word(rng) for _ in range(rng.randint(6, 14))).capitalize() + "."


def _paragraphs(rng):
    return "".join(f"<p>{_sentence(rng)} {_sentence(rng)} {_sentence(rng)}</p>" for _ in range(rng.randint(1, 3)))


def _link(href, text):
    return f'<a href="{href.replace("&", "&amp;")}">{text}</a>'


def _cards(products):
    return "".join(
        f'<div class="card"><a href="{product.path}"><img src="/media/{product.id}-{product.colours[0]}.svg" alt="">'
        f"{product.name}</a> ${product.price}.00 {_link(f'/cart/add?id={product.id}', 'Add to cart')}</div>\n"
        for product in products
    )


def _layout(title, canonical, main, cart):
    account = [_link("/account", "My account"), _link("/logout", "Log out"), _link("/cart", f"Cart ({len(cart)})")]
    menu = [_link(f"/category/{name}", name.title()) for name in CATEGORIES]
    footer = [_link(f"/help/{name}", name.title()) for name in INFORMATION]
    return (
        f'<!doctype html>\n<html lang="en"><head><title>{title} | Hearth</title>'
        f'<link rel="canonical" href="{canonical}"></head><body>\n'
        f"<header>{_link('/', 'Hearth')} {' '.join(account)}<nav>{' '.join(menu)}</nav></header>\n"
        f"<main><h1>{title}</h1>\n{main}</main>\n<footer>{' '.join(footer)}</footer></body></html>"
    )


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.support.shop",
        description="Serve the shop on 127.0.0.1 until stopped, and print the path of each request.",
    )
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    parser.add_argument("--products", type=int, default=500)
    options = parser.parse_args()
    shop = Shop(options.products)

    def route(request):
        print(f"{request.method} {request.path}\n", end="", flush=True)  # one write, since threads share the stream
        return shop(request)

    with closing(Server(route, port=options.port)) as server, suppress(KeyboardInterrupt):
        server.start()
        print(f"Serving {options.products} products at {server.url()}", flush=True)
        while True:
            sleep(3600)


if __name__ == "__main__":
    main()
