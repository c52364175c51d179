"""The crawl folder: its SQLite tables, its WARC archive and its format version."""
