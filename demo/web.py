"""A field guide to imaginary birds, served on 127.0.0.1.

As on the real web, a few pages get most of the links. There is also a redirect, a dead link, a page in
Arabic, a parameter that only reorders lists, and a folder that robots.txt forbids.
"""

import random
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KINDS = "Amber Ashy Copper Crested Dusky Golden Hooded Lesser Masked Misty Painted Royal Rusty Silver Velvet"
FAMILIES = (
    "Bunting Crane Dipper Dove Falcon Finch Grebe Heron Kite Lark "
    "Owl Petrel Pipit Plover Robin Swift Tern Thrush Warbler Wren"
)
HABITATS = ["Coast", "Forest", "Garden", "Marsh", "Meadow", "Mountain"]
SONGS = ["a rising whistle", "a dry rattle", "two soft notes", "a long trill", "a chuckle at dusk"]

ROBOTS = "User-agent: *\nDisallow: /private/\n"
REDIRECTS = {"/welcome": "/about"}
STYLE = "body { font: 18px/1.6 Georgia, serif; max-width: 40em; margin: 2em auto; color: #243 }"


def build() -> dict[str, str]:
    """The HTML of each path."""
    rng = random.Random(1)
    families = FAMILIES.split()
    birds = [f"{kind} {family}" for family in families for kind in KINDS.split()]
    by_fame = rng.sample(birds, len(birds))
    habitat = {bird: rng.choice(HABITATS) for bird in birds}
    pages = {}

    def path(folder: str, name: str) -> str:
        return f"/{folder}/{name.lower().replace(' ', '-')}"

    def links(folder: str, names: list[str]) -> str:
        return ", ".join(f'<a href="{path(folder, name)}">{name}</a>' for name in names)

    def add(path: str, title: str, *paragraphs: str) -> None:
        pages[path] = (
            f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>\n'
            f'<style>{STYLE}</style>\n<nav><a href="/">Field guide</a></nav>\n<h1>{title}</h1>\n'
            + "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs)
        )

    add(
        "/",
        "A Field Guide to Imaginary Birds",
        'New here? <a href="/welcome">Start with this</a>, or see our <a href="/birds/dodo">Dodo</a>.',
        f"By habitat: {links('habitats', HABITATS)}.",
        f"By family: {links('families', families)}.",
        '<a href="/ar" lang="ar">بالعربية</a>',
        'For wardens only: <a href="/private/nests">nest sites</a>.',
    )
    add("/about", "About this guide", "None of these birds exists, which makes them easy to protect.")
    add("/ar", "دليل الطيور الخيالية", "لا وجود لأي من هذه الطيور، ولذلك تسهل حمايتها.")
    add("/private/nests", "Nest sites", "A polite crawler never sees this page.")
    for name in HABITATS:
        residents = [bird for bird in birds if habitat[bird] == name]
        add(path("habitats", name), f"{name} birds", links("birds", residents))
    for name in families:
        members = [bird for bird in birds if bird.endswith(name)]
        turn = f'<a href="{path("families", name)}?order=z-a">From Z to A</a>'
        add(path("families", name), f"The {name} family", turn, *(links("birds", [bird]) for bird in members))
    for bird in birds:
        company = {by_fame[int(len(birds) * rng.random() ** 4)] for _ in range(6)} - {bird}
        add(
            path("birds", bird),
            bird,
            f"Family: {links('families', bird.split()[1:])}. Habitat: {links('habitats', [habitat[bird]])}.",
            f"It is {rng.randint(9, 60)} cm long, and its song is {rng.choice(SONGS)}.",
            f"Often seen with: {links('birds', sorted(company))}.",
        )
    return pages


def revise(pages: dict[str, str]) -> None:
    """The next edition: a page changes, one is new and one is gone."""
    pages["/"] += '<p>Just seen: the <a href="/birds/phoenix">Phoenix</a>.</p>\n'
    pages["/birds/phoenix"] = '<!doctype html><title>Phoenix</title><p>Back again. <a href="/">Field guide</a></p>'
    del pages["/habitats/marsh"]


def backwards(page: str) -> str:
    head, _, rest = page.partition("</h1>\n")
    return f"{head}</h1>\n{''.join(reversed(rest.splitlines(keepends=True)))}"


class Server(ThreadingHTTPServer):
    """Listens on this port or else a free one, and keeps the paths that it was asked for."""

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = build()
        self.asked: list[str] = []


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.server.asked.append(self.path)
        if self.path == "/robots.txt":
            self.reply(200, ROBOTS, "text/plain")
        elif self.path in REDIRECTS:
            self.reply(301, "")
        elif page := self.server.pages.get(self.path.partition("?")[0]):
            self.reply(200, backwards(page) if self.path.endswith("?order=z-a") else page)
        else:
            self.reply(404, "<!doctype html><title>Extinct</title><p>This page is no more.</p>")

    def reply(self, status: int, text: str, kind: str = "text/html") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if self.path in REDIRECTS:
            self.send_header("Location", REDIRECTS[self.path])
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Leave the terminal to the crawl."""
