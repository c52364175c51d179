"""Parsers and writers: bytes in, values out. Nothing here fetches, or knows a crawl's folder."""
