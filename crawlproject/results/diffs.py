"""A unified diff in near-linear time."""

from collections.abc import Iterator, Sequence

from strategies.revisit.alignment import Hunk, hunks

CONTEXT = 2


def unified(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[str]:
    """Yield the lines of the diff, which start with ``@@``, ``-``, ``+`` or a space."""
    groups: list[list[Hunk]] = []
    for left, right in hunks(old, new):
        if not groups or left.start - groups[-1][-1][0].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append((left, right))
    for group in groups:
        lead, trail = min(CONTEXT, group[0][0].start), min(CONTEXT, len(old) - group[-1][0].stop)
        before, after = (range(group[0][side].start - lead, group[-1][side].stop + trail) for side in (0, 1))
        yield f"@@ -{before.start + bool(before)},{len(before)} +{after.start + bool(after)},{len(after)} @@"
        position = before.start
        for left, right in group:
            yield from _marked(" ", old[position : left.start])
            yield from _marked("-", old[left.start : left.stop])
            yield from _marked("+", new[right.start : right.stop])
            position = left.stop
        yield from _marked(" ", old[position : before.stop])


def _marked(mark: str, lines: Sequence[bytes]) -> Iterator[str]:
    return (mark + line.decode(errors="replace") for line in lines)
