"""Which IP addresses belong to the public Internet.

``ipaddress.is_global`` is not enough: it differs between Python's patch releases, and is true for multicast and
for IPv6 addresses that wrap a private IPv4 one. The tables follow IANA's special-purpose registries.
"""

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

CACHED = 4096  # each request asks about its address

_SPECIAL_V4 = tuple(
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # "this network", which reaches the local machine
        "10.0.0.0/8",  # private (RFC 1918)
        "100.64.0.0/10",  # carrier-grade NAT (RFC 6598)
        "127.0.0.0/8",  # loopback
        "169.254.0.0/16",  # link-local (RFC 3927)
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments (RFC 6890)
        "192.0.2.0/24",  # documentation (RFC 5737)
        "192.88.99.0/24",  # 6to4 relays (RFC 7526)
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking (RFC 2544)
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/4",  # multicast
        "240.0.0.0/4",  # reserved, and broadcast
    )
)
# Loopback, link-local, unique local, multicast and the obsolete IPv4-compatible form all lie outside it.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_SPECIAL_V6 = (
    IPv6Network("2001::/23"),  # protocol assignments (RFC 2928)
    IPv6Network("2001:db8::/32"),  # documentation (RFC 3849)
    IPv6Network("3fff::/20"),  # documentation (RFC 9637)
)
_NAT64 = IPv6Network("64:ff9b::/96")  # RFC 6052: how an IPv6-only machine reaches IPv4 sites


@lru_cache(CACHED)
def literal(hostname: str) -> IPv4Address | IPv6Address | None:
    """Return the address that ``hostname`` spells, or None for a name. Brackets and a zone id are dropped.

    IPv4 must be in dotted decimal, as in a resolved URL; ``::ffff:a.b.c.d`` gives the IPv4 address.
    """
    try:
        if ":" in hostname:
            address = IPv6Address(hostname.removeprefix("[").removesuffix("]").partition("%")[0])
            return address.ipv4_mapped or address
        hostname = hostname.removesuffix(".")
        return IPv4Address(hostname) if hostname[-1:].isdigit() else None
    except ValueError:
        return None


@lru_cache(CACHED)
def is_public(address: str) -> bool:
    """Return whether ``address`` is one that anybody on the Internet could reach. False if it is no address."""
    ip = literal(address)
    if ip is None or "%" in address:  # a zone id names one of this machine's own links
        return False
    if isinstance(ip, IPv4Address):
        return _is_public_v4(ip)
    if wrapped := _wrapped(ip):
        return all(map(_is_public_v4, wrapped))
    return ip in _GLOBAL_UNICAST and not any(ip in network for network in _SPECIAL_V6)


def _is_public_v4(ip: IPv4Address) -> bool:
    return not any(ip in network for network in _SPECIAL_V4)


def _wrapped(ip: IPv6Address) -> tuple[IPv4Address, ...]:
    """Return the IPv4 addresses that a translator or a tunnel would pass the connection on to."""
    if ip in _NAT64:
        return (IPv4Address(ip.packed[-4:]),)
    if ip.sixtofour is not None:
        return (ip.sixtofour,)
    return ip.teredo or ()
