"""What counts as a secret, and that every other URL is stored as it is."""

import pytest
from scrapy import FormRequest, Request
from scrapy.http import Response

from crawlproject.formats import passwords, urls
from crawlproject.runtime.secrets import Secrets, may_be_key

SITE, TOKEN = "https://shop.test", "7f3a9c1d5e8b42aa"
LOGIN = FormRequest(f"{SITE}/enter", formdata={"user": "ann", "password": "secret"})


def answered(request, *cookies, body="", secrets=None):
    secrets = secrets or Secrets()
    secrets.learn_request(request, None)
    secrets.learn_response(request, Response(request.url, headers={"Set-Cookie": list(cookies)}, body=body.encode()))
    return secrets


def assert_ordinary(secrets, path):
    url = SITE + path
    for text in (url, path, f"Timeout: getting {url} took too long"):
        assert secrets.scrub(text) == text
    assert secrets.found_in(Request(url, headers={"Referer": url})) is None
    assert passwords.redact_header(b"Location", url.encode()) == url.encode()


def assert_secret(secrets, path, shown):
    label = f"redacted:{SITE}{shown}"
    assert secrets.scrub(SITE + path) == secrets.scrub(label) == label
    assert secrets.scrub(path) == f"redacted:{shown}"
    assert secrets.scrub(f"Timeout: getting {SITE}{path} took too long") == f"Timeout: getting {label} took too long"
    assert secrets.found_in(Request(SITE + path))
    assert secrets.found_in(Request(SITE, headers={"Referer": SITE + path}))
    assert (urls.link(label), urls.origin(label)) == (None, SITE)


@pytest.mark.parametrize(
    "path",
    [
        "/?password_policy=2",
        "/?show_password=true",
        "/?pass=day",
        "/?pass=season-2024&pw=800",
        "/?api_key_help=billing&token=a1b2c3d4e5",
        "/secret-santa?x=1",
        "/secret/?q=a+secret",
        "/@ann/logo@2x.png",
        "/img//logo@2x.png",
        "/?to=http://a.test&mail=ann@b.test",
        "/?to=http://a.test:81&mail=ann@b.test",
        "/?clone=ssh://git@b.test/x",
        "/p/blue-widget-2024/reviews",
        "/dp/B08N5WRWNW",
        "/users/5f3a9c1d5e8b42aa77c1",
        "/bills/2023-2024/0?session=2023-2024",
        "/?p=2",
    ],
)
def test_an_ordinary_url_is_kept_even_after_a_login(path):
    secrets = answered(Request(SITE), body="<input type=password name=p>")
    cookies = "last_viewed=blue-widget-2024", "item=B08N5WRWNW", "session=2023-2024", f"s={TOKEN}"
    answered(LOGIN, *cookies, body='{"user": {"id": "5f3a9c1d5e8b42aa77c1"}}', secrets=secrets)
    assert_ordinary(secrets, path)


@pytest.mark.parametrize("value", ["2023-2024", "blue-widget-2024", "spring2024", "118th-congress"])
@pytest.mark.parametrize("name", ["session", "token", "AUTH_REALM", "cookie_recipe", "PASSWORD_POLICY"])
def test_a_value_is_no_secret_because_an_argument_cookie_or_header_has_it(name, value):
    secrets = answered(Request(SITE, headers={f"X-{name}": value}, cookies={name: value}), f"{name}={value}")
    secrets.learn_named({name: value})
    assert_ordinary(secrets, f"/bills/{value}/0?of={value}")


def test_a_random_value_is_no_secret_without_a_login():
    start = Request(SITE, headers={"X-Shop": TOKEN}, cookies={"item": TOKEN})
    secrets = answered(start, f"sessionid={TOKEN}")
    secrets.learn_request(Request(SITE, cb_kwargs={"item": TOKEN}), start)
    assert_ordinary(secrets, f"/p/{TOKEN}?of={TOKEN}")
    assert may_be_key((b"X-Shop", TOKEN.encode()))
    assert not may_be_key((b"X-Shop", b"blue-widget-2024"))
    assert not may_be_key((b"If-None-Match", TOKEN.encode()))


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/?password=abc&x=1", "/?password=...&x=1"),
        ("/?user%5Bpassword%5D=abc", "/?user%5Bpassword%5D=..."),
        ("/?user=ann&pass=day", "/?user=ann&pass=..."),
        ("/?pw=x9Kq2z!", "/?pw=..."),
        ("/?API_KEY=abc", "/?API_KEY=..."),
        ("/?next=/in?access_token=abc", "/?next=/in?access_token=..."),
        ("/?to=http://ann:abc@b.test/", "/?to=http://b.test/"),
    ],
)
def test_a_url_with_a_named_secret_gets_a_label(path, shown):
    assert_secret(Secrets(), path, shown)


def test_a_password_is_known_under_any_name():
    assert_secret(answered(LOGIN), "/secret-santa?k=secret", "/secret-santa?k=...")
    secrets = Secrets()
    secrets.learn_named({"SHOP_API_KEY": "two words!", "token": TOKEN})
    assert_secret(secrets, f"/bot{TOKEN}/?k=two+words%21", "/bot.../?k=...")


def test_a_token_from_a_login_is_known_under_any_name():
    first_post = FormRequest(f"{SITE}/enter", formdata={"k": "hunter2"})
    redirected = Request(f"{SITE}/home", meta={"redirect_urls": [LOGIN.url]})
    handed_on = answered(LOGIN)
    handed_on.learn_request(Request(SITE, cb_kwargs={"t": TOKEN}), LOGIN)
    for secrets in (
        answered(LOGIN, f"s={TOKEN}; Path=/"),
        answered(first_post, body=f'{{"t": "{TOKEN}"}}'),
        answered(redirected, f"s={TOKEN}", secrets=answered(LOGIN)),
        answered(Request(SITE), f"sessionid={TOKEN}", secrets=answered(LOGIN)),
        answered(Request(SITE, headers={"Authorization": f"Bearer {TOKEN}"})),
        handed_on,
    ):
        assert_secret(secrets, f"/api/{TOKEN}/orders?t={TOKEN}", "/api/.../orders?t=...")
    assert_secret(answered(LOGIN, body='{"token": "tok-12345"}'), "/?t=tok-12345", "/?t=...")


def test_credentials_before_the_host_are_dropped_and_the_address_is_kept():
    secrets, url = Secrets(), "https://ann:abc@shop.test/a@b"
    assert secrets.scrub(url) == "https://shop.test/a@b"
    assert secrets.found_in(Request(url))


@pytest.mark.parametrize("tail", ["&mail=ann@b.test", ":81&mail=ann@b.test", ",ann@b.test"])
def test_a_message_keeps_an_address_that_follows_a_quoted_url(tail):
    text = f"Cannot get {SITE}/?to=http://a.test{tail}"
    assert urls.redact(text) == text
