"""The frontier: every known URL, and which to fetch next. It knows no Scrapy, and its clock is handed in."""
