"""Parsers and writers: bytes in, values out. Nothing here fetches."""
