"""A crawl in other tools' formats. Everything here streams, and keeps at most a few bytes for each known URL."""
