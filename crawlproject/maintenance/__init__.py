"""Verifies, rebuilds, prunes and erases crawl folders, and merges several into one store for reading."""
