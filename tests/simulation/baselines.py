"""The two orders that others are measured between: breadth-first, and the one that knows every rank."""

from crawlproject.simulation.measures import average_cumulative_pagerank
from crawlproject.simulation.order import SIMULATED, simulate


def average(graph, name, **options):
    return average_cumulative_pagerank(graph, simulate(graph, SIMULATED[name], **options).order)


def baselines(graph):
    return average(graph, "bfs"), average(graph, "omniscient")


def shared_baselines(once, graph, name):
    """The same for a real graph, simulated once for all the tests that use it."""
    return once(lambda _: baselines(graph), name)[1]
