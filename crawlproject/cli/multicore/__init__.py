"""``--workers N``: one command that crawls on several cores.

The command's process fetches nothing. It starts ordinary Redis workers and, unless the user has a Redis, a private
server for them. It speaks for all of them, and none outlives it.
"""
