"""Replaces each tag by a mark for what it does to the text around it, in linear time.

A tag is "<", perhaps one of "/!?", a letter, and all up to the next ">". They are found all at once, with arrays: a
regular expression takes three times as long, since it makes two objects for each.
"""

import string

import numpy as np
from numpy.typing import NDArray

BREAK, OPEN, CLOSE = b"\0", b"\1", b"\2"

_NOTHING = b"\xff"
_INLINE = b"abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q s samp small span strike "
_INLINE += b"strong sub sup time tspan tt u var wbr"
#: For the start tag and the end tag. Any other tag ends a block.
_MARKS = {
    **dict.fromkeys(_INLINE.split(), _NOTHING * 2),
    # Cells stay with their row, and a definition with its term: swapping two prices makes another page.
    b"td": b"  ",
    b"th": b"  ",
    b"dt": BREAK + b" ",
    b"dd": b" " + BREAK,
    b"a": OPEN + CLOSE,
}
_MARKS |= {name.upper(): marks for name, marks in _MARKS.items()}

# A name is read as one number of eight bytes. Its remainder is its slot, which no two of these names share.
_NUMBERS = [int.from_bytes(name, "little") for name in _MARKS]
_SLOTS = next(size for size in range(256, 1 << 16) if len({number % size for number in _NUMBERS}) == len(_NUMBERS))
_NAMES = np.zeros(_SLOTS, np.int64)
_NAMES[np.array(_NUMBERS) % _SLOTS] = _NUMBERS
_START, _END, _DECLARATION = range(3)
_MARK_OF = np.zeros((3, _SLOTS), np.uint8)
_MARK_OF[:_DECLARATION, np.array(_NUMBERS) % _SLOTS] = np.array([list(marks) for marks in _MARKS.values()]).T

_KIND = np.full(256, _START, np.intp)
_KIND[list(b"/!?")] = _END, _DECLARATION, _DECLARATION
_IS_LETTER = np.array([chr(byte) in string.ascii_letters for byte in range(256)])
_NAME_BYTES = bytes(byte if bytes([byte]).isalnum() else 0 for byte in range(256))
_LOW_BITS, _HIGH_BITS = np.frombuffer(b"\x01" * 8 + b"\x80" * 8, np.int64)
_PADDING = b">" + bytes(9)  # ends an open tag, and leaves room to read its name
_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")


def marked(markup: bytes, *, links: bool = True) -> bytes:
    """The text of markup that has no comments or scripts, with BREAK between blocks, and OPEN and CLOSE around `links`.

    Each run of white space becomes one space, or none after a BREAK. Each run of BREAKs becomes one.
    """
    padded = bytearray().join((markup, _PADDING))
    data = np.frombuffer(padded, np.uint8)
    starts = (data == ord("<")).nonzero()[0]
    kinds = _KIND.take(data[1:].take(starts))
    names = starts + 1 + (kinds != _START)
    closers = (data == ord(">")).nonzero()[0]
    if len(closers) == len(starts) + 1 and _alternate(starts, closers) and _IS_LETTER.take(data.take(names)).all():
        ends = closers[:-1]
    else:
        tags = _IS_LETTER.take(data.take(names)).nonzero()[0]
        # Of those that end together, the first holds the others.
        last, first = np.unique(closers.searchsorted(starts[tags]), return_index=True)
        tags = tags[first]
        starts, kinds, names, ends = starts[tags], kinds[tags], names[tags], closers[last]

    numbers = _numbers(padded, names)
    slots = numbers % _SLOTS
    marks = _MARK_OF[kinds, slots] * (_NAMES.take(slots) == numbers)
    if not links:
        marks[(marks == OPEN[0]) | (marks == CLOSE[0])] = _NOTHING[0]
    data[starts] = marks

    # What is kept runs from the end of each tag to the start of the next, where its mark now stands.
    froms = np.concatenate(([0], ends + 1))
    tos = np.concatenate((starts + (marks != _NOTHING[0]), [max(len(markup), froms[-1])]))
    sizes = tos - froms
    places = (tos - sizes.cumsum()).repeat(sizes)
    places += np.arange(len(places))
    return _squeezed(data.take(places).tobytes())


def _alternate(starts: NDArray[np.intp], closers: NDArray[np.intp]) -> bool:
    return bool((starts < closers[:-1]).all() and (closers[:-2] < starts[1:]).all())


def _numbers(data: bytearray, places: NDArray[np.intp]) -> NDArray[np.int64]:
    """The first eight bytes of the name at each place."""
    windows = np.ndarray(len(data) - 7, "<i8", data, strides=(1,))
    words = np.frombuffer(windows[places].tobytes().translate(_NAME_BYTES), "<i8")
    zeros = (words - _LOW_BITS) & _HIGH_BITS  # its lowest bit is in the first zero byte
    numbers: NDArray[np.int64] = words & (zeros ^ (zeros - 1))
    return numbers


def _squeezed(text: bytes) -> bytes:
    data = np.frombuffer(BREAK + text.translate(_SPACES), np.uint8)
    follows_text = (data[:-1] | 32) != 32  # neither a space nor a BREAK
    kept: NDArray[np.uint8] = data[1:][follows_text | (data[1:] != 32)]
    is_break = kept == 0
    is_break[1:] &= is_break[:-1].copy()  # most tags stand beside another, and would leave an empty block
    is_break[:1] = False
    return kept.compress(~is_break).tobytes()
