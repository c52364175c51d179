"""Merges several folders' stores into one ordinary store, so that no question needs to know about workers."""

from crawlproject.maintenance.merging.writer import FORMAT, merge, place

__all__ = ["FORMAT", "merge", "place"]
