"""A real crawl of a small bundled web: `make demo`."""
