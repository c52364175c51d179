"""One module for each question of ``scrapy results``.

Each has a ``SUMMARY``, ``add_options(parser)``, and ``run(options)``, which raises ``CrawlError`` if it has no answer.
One that prints no rows sets ``PRINTS_ROWS = False``. The ready project imports them for every command, so they import
lazily. Answers go to standard output, and remarks about them to standard error.
"""
