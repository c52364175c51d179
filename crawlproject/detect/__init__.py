"""Notices when a site's answers are not its pages: a ban, a maintenance page, a lost login, or a soft 404.

The evidence is behaviour, so it holds in any language: several addresses give one answer, and a page known to be good
gives it too. An answer that would replace a known page is held until the site's next ordinary page releases it. After
several suspicious answers in a row, a known page is asked for as a probe. If that fails too, the site is doubted: the
held answers are dropped and the site is paused, until it recovers or ``CRAWL_ACCEPT_AFTER`` has passed. Only GET
requests are judged, and a block is never worked around.
"""
