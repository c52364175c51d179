"""Finds one host's cookies in a jar. Its public way is to go through those of every host."""

from http.cookiejar import Cookie

from scrapy.http.cookies import CookieJar, potential_domain_matches


def cookies_for(jar: CookieJar, hostname: str) -> list[Cookie]:
    """Return the cookies of a host and of the domains above it, whatever their paths."""
    domains = potential_domain_matches(hostname)
    if "." not in hostname:  # http.cookiejar files these under another name
        domains += potential_domain_matches(f"{hostname}.local")
    paths = (path for domain in domains for path in jar._cookies.get(domain, {}).values())
    return [cookie for path in paths for cookie in path.values()]
