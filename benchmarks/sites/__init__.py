"""Real web applications from Debian's packages, in their default configuration, filled with known articles.

Each application's module has the same names:

- ``PACKAGES`` maps each Debian package that it needs to a pattern for one of the package's files.
- ``SEED`` is the path that a crawl starts from.
- ``site(folder, articles)`` builds the site in an empty folder. It is a context manager that gives a Server's route.
- ``paths(article)`` returns the paths that show the article as it is now.

The applications make no connections of their own, but their pages link to real hosts.
"""
