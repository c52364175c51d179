"""The files that scripts, import maps and manifests name."""

import random
from contextlib import closing

import pytest

from crawlproject.formats import javascript
from crawlproject.formats.document import Document
from crawlproject.model import NOTHING_INHERITED, Visit
from crawlproject.steps import referring
from crawlproject.storage.sqlite import SqliteStore

SITE = "http://h.test"


def short(addresses):
    return " ".join(address.removeprefix(SITE) for address in addresses)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import a from './a'; import {b as c,\n d} from \"../b\"; import * as e from '/c'", "/js/a /b /c"),
        ("import'./a';import{x}from\"./b\";export*from'./c';export{y}from'./d'", "/js/a /js/b /js/c /js/d"),
        ("import from from /* x */ // y\n './a' with {type: 'json'}", "/js/a"),
        ("import('./a'); import(/* c */ `./b`, {}); [...import('./c')]", "/js/a /js/b /js/c"),
        ("import('./no' + x); import(`./${no}`); import(no); x.import('./no'); $import('./no')", ""),
        ("import 'bare'; import 'no.js'; import 'node:fs'; import 'data:,x'; import '//o.test/a'", "http://o.test/a"),
        ("// import './no'\n/* import './no' */ \"import './no'\"; 'a\\' import \"./no\"'; Array.from('./no')", ""),
        ("`import './no' ${ {a: `${import('./a')}`} } import './no' \\` ${x}`; import './b'", "/js/a /js/b"),
        ("x = /import 'http:no'/; y = /[/'`]/; import('./a')", "/js/a"),
        ("x = a / b; import('./a'); y = (c) / d; import('./b'); z = e++ / f; import('./c') / 1", "/js/a /js/b /js/c"),
        ("if (f(x)) /'/.test(y); import('./a'); return /* c */ /\"/; import('./b')", "/js/a /js/b"),
        ("x = a.return / 2; import('./a'); y = /a/ / 2; import('./b') / 2", "/js/a /js/b"),
        ("new URL('a.wasm', import.meta.url); new URL('.', import.meta.url); new URL('no', base)", "/js/a.wasm"),
        ("new Worker('a'); new SharedWorker('b', {}); new Worker(new URL('c', import.meta.url))", "/p/a /p/b /js/c"),
        ("navigator.serviceWorker.register('a'); self.importScripts('b', 'c')", "/p/a /js/b /js/c"),
        ("import.meta.resolve('./a'); import '.\\/\\x62\\u0063\\u{64}'", "/js/a /js/bcd"),
        ("\ufeffimport './é'; 'cut\nimport './b'", "/js/%C3%A9 /js/b"),
        ("import './\\ud83d\\ude00'", "/js/%F0%9F%98%80"),
        ("import 'lib/x/a'; import 'lib/deep/b'; import './old'", "/lib/x/a /deep/b /new"),
    ],
    ids=lambda value: value[:30],
)
def test_a_script(code, expected):
    imports = {"lib/": [f"{SITE}/lib/"], "lib/deep/": [f"{SITE}/deep/"], f"{SITE}/js/old": [f"{SITE}/new"]}
    script = Document(f"{SITE}/js/main.js", code.encode(), "text/javascript")
    assert short(script.script_references(f"{SITE}/p/", imports)) == expected


def test_an_import_is_found_after_any_statements():
    statements = ["x = /['\"`/]/g;", "a / b;", "`${`}`}'`;", "/* ' */", "// `\n", "'\\\\';", "if (a) /`/.f();", "{}"]
    rng = random.Random(0)
    for _ in range(300):
        code = "".join(rng.choices(statements, k=6)) + "import('./a');" + "".join(rng.choices(statements, k=3))
        assert [one.href for one in javascript.references(code)] == ["./a"], code
        list(javascript.references("".join(rng.sample(code, len(code)))))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<base href=/b/><script type=module>import './a'</script><script>import('./c')</script>", "/b/a /b/c"),
        ("<script type=text/template>import './no'</script><script src=/a>import './no'</script>", "/a"),
        (
            """<script type=importmap>{"imports": {"a": "/a", "l/": "./l/", "n": null, "m": "bare"},
            "scopes": {"/s/": {"a": "/b"}}}</script><script type=module>import "l/c"; import "n"</script>""",
            "/a /b /l/c",
        ),
        ("<script type=importmap>{</script><script type=importmap>[1]</script>", ""),
        ("<img data-lazy-src=/a data-lazy-srcset='b.png 1x, /c 2x' data-original=no>", "/b.png /c /a"),
        ("<div data-bg=a.jpg></div><p data-bg=dark><p data-background='url(b)'><p data-src='{{x}}.png'>", "/a.jpg /b"),
        (
            "<video data-poster=a.jpg><source data-src=b.mp4></video><noscript><img src=c></noscript>",
            "/a.jpg /b.mp4 /c",
        ),
        ("<base href=/b/><iframe srcdoc='<img src=&quot;a&quot;>'></iframe>", "/b/a"),
        ("<svg><filter><feImage href=a /></filter><script href=b></script></svg>", "/a /b"),
    ],
    ids=lambda value: value[:30],
)
def test_a_page(markup, expected):
    assert sorted(short(Document(f"{SITE}/", markup.encode(), "text/html").page.assets).split()) == sorted(
        expected.split()
    )


@pytest.mark.parametrize(
    ("name", "content_type", "body", "expected"),
    [
        ("a", "image/svg+xml", "<?xml version='1.0'?><svg><style>@import 'b';</style><image href='c'/></svg>", "/b /c"),
        ("site.webmanifest", "", '{"icons": [{"src": "a"}, 1, {}], "shortcuts": [{"icons": [{"src": "b"}]}]}', "/a /b"),
        ("manifest.json", "application/json", "[", ""),
        ("data.json", "application/json", '{"icons": [{"src": "no"}]}', ""),
    ],
)
def test_other_files(name, content_type, body, expected):
    assert short(Document(f"{SITE}/{name}", body.encode(), content_type).picture_references()) == expected


def test_an_import_map_is_stored_until_its_page_is_read_again():
    markup = rb'<script type=importmap>{"imports": {"a b/": "/a/", "\ud800/": "/\ud800/", "one": "/1.js"}}</script>'
    inherited = referring.inherited_from(Document(f"{SITE}/", markup, "text/html"), wants_assets=True)
    assert list(inherited.imports) == ["a b/", "\ud800/"]
    with closing(SqliteStore.temporary()) as store:
        for visit, expected in [(inherited, inherited), (None, inherited), (NOTHING_INHERITED, NOTHING_INHERITED)]:
            store.add_visit(0, 1, 0.0, Visit(inherited=visit), ())
            assert store.inherited(0) == expected
