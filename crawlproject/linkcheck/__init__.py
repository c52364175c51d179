"""What a link check does differently from a crawl: its scope, its reading of pages, and its handling of failures."""
