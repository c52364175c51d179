"""How fresh each revisit policy keeps real pages, simulated on their recorded changes with a crawl's own planner."""

from benchmarks import figures, rig
from crawlproject.simulation import changefiles
from crawlproject.simulation.revisit import simulate
from strategies.revisit import POLICIES

DAYS = (7, 30)  # in which the visits could reach each page once
COMPARED = ("uniform", "proportional", "optimal", "auto")


def main() -> None:
    changes, rows = changefiles.load(rig.data() / "changes"), []
    for days in DAYS:
        stale = {name: 1 - simulate(changes, POLICIES[name], days).freshness for name in COMPARED}
        saved = 1 - stale["auto"] / stale["uniform"]
        rows.append([f"{days} days", *(f"{share:.2%}" for share in stale.values()), f"{saved:.0%}"])
    figures.show(["A visit per", *(f"`{name}`" for name in COMPARED), "`auto` saves"], rows)


if __name__ == "__main__":
    main()
