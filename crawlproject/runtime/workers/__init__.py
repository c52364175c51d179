"""Connects a running crawl to the other workers, through Redis."""
