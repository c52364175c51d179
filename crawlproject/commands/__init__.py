"""The ready project's commands: arguments in, text and an exit status out.

Scrapy imports every module and package here for any command, so these import little. The rest is in folders without an
``__init__.py``, which Scrapy passes over.
"""
