"""The orderings, one file each, by the names that ``CRAWL_STRATEGY`` takes."""

from strategies.contract import Strategy
from strategies.selection.auto import Auto
from strategies.selection.backlinks import Backlinks
from strategies.selection.bfs import BreadthFirst
from strategies.selection.dfs import DepthFirst
from strategies.selection.focused import Focused
from strategies.selection.historical import Historical
from strategies.selection.larger_sites import LargerSites
from strategies.selection.opic import Opic
from strategies.selection.pagerank import PartialPageRank
from strategies.selection.rankmass import RankMass
from strategies.selection.shuffle import Shuffle

STRATEGIES: dict[str, type[Strategy]] = {
    "auto": Auto,
    "bfs": BreadthFirst,
    "dfs": DepthFirst,
    "random": Shuffle,
    "backlinks": Backlinks,
    "opic": Opic,
    "pagerank": PartialPageRank,
    "rankmass": RankMass,
    "larger-sites": LargerSites,
    "historical": Historical,
    "focused": Focused,
}
DEFAULT = "auto"
