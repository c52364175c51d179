from strategies.contract import Host
from strategies.selection.bfs import BreadthFirst


class LargerSites(BreadthFirst):
    """The ready host with the most pending pages (Baeza-Yates, Castillo, Marin and Rodriguez 2005).

    Starting on the large sites early keeps a polite crawl from ending on a few of them, with idle connections.
    """

    def host_score(self, host: Host) -> float:
        return host.pending
