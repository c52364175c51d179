"""Collects text into lines and paragraphs, with a space between words that only tags part."""

import re

from turbohtml import Element

from crawlproject.formats.html.blocks import boundaries, tags
from crawlproject.formats.html.blocks.parts import Line, Paragraph
from crawlproject.formats.markdown.inline import Marks, Run

_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060]")  # Editors fill empty paragraphs with characters of no width.


class OpenParagraph:
    """The paragraph that is being read. The reader notes the inline elements since the last text."""

    def __init__(self) -> None:
        self.opened: list[Element] = []
        self.closed: list[Element] = []
        self._lines: list[Line] = []
        self._line: Line = []
        self._end = ""  # of the line's last word, unless a space follows that
        self._is_lone = False

    def add_text(self, text: str, marks: Marks) -> None:
        if not text.isspace() and not text.isprintable():
            text = tags.printable(text)
        if text.isspace():
            if self._end:
                self._line.append(Run(" ", marks))
                self._end = ""
        elif text:
            if self._end and not text[0].isspace() and self._is_new_word(text):
                self._line.append(Run(" ", _shared(self._line[-1].marks, marks)))
                self._end = ""
            self._line.append(Run(text, marks))
            self._is_lone = len(text.lstrip()) == 1
            self._end = "" if text[-1].isspace() else (self._end + text)[-boundaries.CONTEXT :]
        self.opened.clear()
        self.closed.clear()

    def add_picture(self, picture: Run) -> None:
        if self._line:
            self._line.append(Run(" ", _shared(self._line[-1].marks, picture.marks)))
        self._line += [picture, Run(" ", picture.marks)]
        self._end = ""

    def end_line(self) -> bool:
        """End the line, and tell whether it had anything in it."""
        line, self._line, self._end = self._line, [], ""
        for run in line:
            if run.picture or _VISIBLE.search(run.text):
                self._lines.append(line)
                return True
        return False

    def take(self) -> Paragraph | None:
        """Return the paragraph, unless it is empty, and start another."""
        if self._line:
            self.end_line()
        if not self._lines:
            return None
        lines, self._lines = self._lines, []
        return Paragraph(lines)

    def _is_new_word(self, text: str) -> bool:
        if not self.closed and not self.opened:  # A comment parts nothing.
            return False
        return boundaries.are_apart(self._end, text, self.closed, self.opened, lone=self._is_lone)


def _shared(marks: Marks, others: Marks) -> Marks:
    """Return the marks around both of two texts."""
    while marks != others[: len(marks)]:
        marks = marks[:-1]
    return marks
