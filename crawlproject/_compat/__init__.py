"""Every use of Scrapy's and Twisted's undocumented parts is in this package, and is checked at start-up."""
