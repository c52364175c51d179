"""The ready project's commands. Scrapy imports every module here for any command, so they import lazily."""
