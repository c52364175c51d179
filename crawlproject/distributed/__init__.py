"""Many workers, one crawl. Each runs the ordinary frontier on its own folder, and Redis is their log and mailbox.

Ids mean nothing outside a folder, so all that is in Redis names URLs by their keys.
"""
