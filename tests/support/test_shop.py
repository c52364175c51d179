import re
from html import unescape
from types import SimpleNamespace

from tests.support.shop import Shop


def get(shop, path, **headers):
    return shop(SimpleNamespace(path=path, headers=headers))


def test_links_lead_to_every_product_and_variant_and_to_much_else():
    shop = Shop(6)
    seen, queue = {"/"}, ["/"]
    for path in queue:
        reply = get(shop, path)
        assert reply is not None, path
        if isinstance(reply, str):
            new = set(map(unescape, re.findall(r'<a href="(.*?)"', reply))) - seen
            seen |= new
            queue += new
    assert shop.products_in(seen) == set(range(1, 7))
    assert shop.variant_paths < seen
    assert {"/logout", "/cart/add?id=6"} < seen
    assert len(seen) > 50 * len(shop.products)


def test_a_cart_link_changes_later_pages():
    shop = Shop(3)
    cookie = get(shop, "/cart/add?id=2").headers["Set-Cookie"].partition(";")[0]
    assert "Cart (1)" in get(shop, "/", Cookie=cookie)
    assert shop.products[2].name in get(shop, "/cart", Cookie=cookie)
    assert shop.products[2].name not in get(shop, "/cart")
