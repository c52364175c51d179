"""Converts PDF, Word, PowerPoint and Excel files to HTML, which is then read as any page is.

The libraries of the ``documents`` extra are imported only by a child process, so that a bad file harms nothing else.

A file is known by its content, whatever its name and type. Pictures are not read, nor a PDF's links, form fields and
annotations. A spreadsheet's cell gives its saved value, not its formula.
"""

from crawlproject.formats.documents.converted import DAMAGED, Converted
from crawlproject.formats.documents.converter import NEEDS_EXTRA, NOT_STARTED, convert, is_installed
from crawlproject.formats.documents.sniffing import has_document_name, is_document, is_document_type

__all__ = [
    "DAMAGED",
    "NEEDS_EXTRA",
    "NOT_STARTED",
    "Converted",
    "convert",
    "has_document_name",
    "is_document",
    "is_document_type",
    "is_installed",
]
