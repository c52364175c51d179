"""Change rates, and when to come back to a page."""

from strategies.revisit.auto import Auto
from strategies.revisit.classic import Harmonic, Optimal, Proportional, Uniform
from strategies.revisit.contract import RevisitPolicy

DEFAULT = "auto"
POLICIES: dict[str, type[RevisitPolicy]] = {
    "auto": Auto,
    "uniform": Uniform,
    "proportional": Proportional,
    "optimal": Optimal,
    "harmonic": Harmonic,
}
