"""Links that act are left alone, and pages that only speak of actions are not."""

import pytest

from crawlproject.model import Reason
from strategies.duplicates.actions import is_action
from strategies.duplicates.addresses import parse
from tests.duplicates.sites import HOME, html, link, words
from tests.duplicates.support import Crawl

ACTIONS = """
/logout /logout/ /en/sign-out /users/sign_out /Account/LogOff /customer/account/logout/ /intranet/logout.php
/x/logout?csrf_token=1 /wp-login.php?action=logout&_wpnonce=1 /doku.php?id=start&do=logout /ucp.php?mode=logout /?logout
/index.php?logout=1 /index.php?route=account/logout /cart/add?id=7 /cart/add/7 /shop/basket/remove/blue-shirt
/checkout/cart/add/product/7/ /wishlist/index/add/product/7 /add-to-cart/7 /shirt/?add-to-cart=7 /?add_to_wishlist=7
/cart.php?action=add&id=7 /cart?add=7 /index.php?action=addToCart&id=7 /wiki/index.php?title=A&action=delete
/?action=unwatch /cart/clear?token=1 /empty-cart?id=1 /basket?action=empty
""".split()  # noqa: SIM905
PAGES = """
/docs/logout.html /logout.html /docs/logout /docs/auth/logout /manual/logout.php /wiki/Logout /Logout /cli/logout
/index.php/Logout /blog/how-to-logout /wiki/Add /add /math/add?x=1 /cart /cart/add /docs/cart/add?lang=de /cart/add.html
/api/cart/add/index.html /index.php?title=Logout /doku.php?id=logout /wiki.cgi?Logout /search?q=logout /about /offers
/search?q=add-to-cart /products/watch /list?action=add /tag/add-to-cart/2 /compare/address/7 /shop?mode=outdoor
/video.php?action=watch&id=7 /products/clear-bag?variant=2 /bag/clear/7 /empty-basket/7
""".split()  # noqa: SIM905


@pytest.mark.parametrize("path", ACTIONS + PAGES)
def test_an_address_tells_an_action(path):
    assert is_action(parse(HOME + path)) == (path in ACTIONS)


def test_a_host_of_manuals_has_no_commands_in_its_paths():
    assert not is_action(parse("https://docs.site.test/auth/logout"))


def test_actions_are_left_alone_unless_the_user_asks(tmp_path):
    paths = ["/logout", "/docs/logout.html", *(f"/cart/add?id={n}" for n in range(3))]
    crawl = Crawl(lambda url: html("T", words(url) + "".join(link(p, p) for p in paths)), path=tmp_path / "state").run()
    assert crawl.fetched == [f"{HOME}/", f"{HOME}/docs/logout.html"]
    assert crawl.count(Reason.ACTION_LINK) == 4
    assert crawl.restart(exempt=["id=1"]).run().fetched[2:] == [f"{HOME}/cart/add?id=1"]
    crawl.frontier.intake.add_seed(f"{HOME}/logout")
    assert crawl.run().fetched[3:] == [f"{HOME}/logout"]
    assert len(crawl.restart(enabled=False).run().fetched) == 6
