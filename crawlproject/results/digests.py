"""A short hash of plain data, by which exports and search tell that something has changed."""

from xxhash import xxh3_64_intdigest


def digest(*values: object) -> int:
    """Return a hash that fits SQLite's signed integers. It is stored, and part of chunks' ids: never change it."""
    return xxh3_64_intdigest(ascii(values).encode()) >> 1  # unlike repr, the same with any version of Unicode
