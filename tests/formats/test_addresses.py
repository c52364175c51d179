"""These addresses are only text to classify: nothing here opens a connection."""

from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.addresses import is_public, literal

PUBLIC = """
    93.184.216.34  100.63.255.255  100.128.0.0  172.15.255.255  172.32.0.0  223.255.255.255
    2606:2800:220:1::1  [2606:2800:220:1::1]  ::ffff:93.184.216.34  64:ff9b::5db8:d822  2002:5db8:d822::1
    2001:0:5db8:d822::a247:27dd
"""
NOT_PUBLIC = {
    "unspecified": "0.0.0.0 0.1.2.3 ::",
    "loopback": "127.0.0.1 127.255.0.9 ::1",
    "private": "10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 fd12::1 fec0::1",
    "carrier-grade NAT": "100.64.0.0 100.127.255.255",
    "link-local": "169.254.1.2 fe80::1",
    "zone id": "fe80::1%eth0 [fe80::1%25eth0] 2606:2800:220:1::1%1",
    "multicast": "224.0.0.1 239.255.255.250 ff02::1 ff0e::1",
    "reserved": "240.0.0.1 255.255.255.255 192.0.0.8 198.18.0.1 100::1 2001:2::1",
    "documentation": "192.0.2.1 198.51.100.1 203.0.113.1 2001:db8::1 3fff::1",
    "mapped": "::ffff:127.0.0.1 ::ffff:a00:1 ::ffff:0:10.0.0.1",
    "compatible": "::127.0.0.1 ::93.184.216.34",
    "NAT64": "64:ff9b::10.0.0.1 64:ff9b:1::5db8:d822",
    "6to4": "2002:7f00:1:: 2002:c0a8:101::1",
    "Teredo": "2001:0:5db8:d822::f5ff:fffe 2001:0:a00:1::a247:27dd",
    "no address": "example.org 1.2.3 0x7f.1 2130706433 010.0.0.1 :",
}


@pytest.mark.parametrize("address", PUBLIC.split())
def test_public(address):
    assert is_public(address)


@pytest.mark.parametrize("kind", NOT_PUBLIC)
def test_not_public(kind):
    assert [address for address in NOT_PUBLIC[kind].split() if is_public(address)] == []


@pytest.mark.parametrize(
    ("hostname", "expected"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.1.", "127.0.0.1"),
        ("[::1]", "::1"),
        ("fe80::1%eth0", "fe80::1"),
        ("[::ffff:7f00:1]", "127.0.0.1"),
        *((name, None) for name in ("", "h.test", "node1", "1.2.3.4.h.test", "256.0.0.1", "h.test:80")),
    ],
)
def test_literal(hostname, expected):
    assert literal(hostname) == (expected and ip_address(expected))


@given(st.ip_addresses(v=4))
def test_wrapping_changes_nothing(ip):
    forms = [f"::ffff:{ip}", f"64:ff9b::{ip}", str(IPv6Address(0x2002 << 112 | int(ip) << 80))]
    assert {is_public(form) for form in forms} == {is_public(str(ip))}
    assert not is_public(str(ip)) or (ip.is_global and not ip.is_multicast)


@given(st.text("0123456789af:.%[]/²") | st.text())
def test_any_text(text):
    assert not is_public(text) or literal(text) is not None
