"""Feed formats of the ready project."""

from collections.abc import Mapping
from io import BufferedWriter
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter

from crawlproject.items import Page

# Scrapy would sort them by name.
COLUMNS = ("url", "status", "title", "content_type", "size", "depth", "found_on", "fetched_at", "noindex", "error")


class PageLinesExporter(JsonLinesItemExporter):
    """Writes JSON lines. It is faster for a page, whose fields have no serializers to look up."""

    def export_item(self, item: Any) -> None:
        if type(item) is Page and self.fields_to_export is None and not self.export_empty_fields:
            self.file.write(f"{self.encoder.encode(dict(item))}\n".encode(self.encoding or "utf-8"))
        else:
            super().export_item(item)


class SafeCsvExporter(CsvItemExporter):
    """Writes CSV that is safe to open in a spreadsheet, with one header however many runs append to it."""

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        if isinstance(file, BufferedWriter) and file.seekable() and file.tell():
            self.include_headers_line = False

    def export_item(self, item: Any) -> None:
        if not self.fields_to_export:
            names = ItemAdapter(item).field_names()
            first = COLUMNS if isinstance(item, Page) else ()
            self.fields_to_export = list(dict.fromkeys([*first, *names]))
        super().export_item(item)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        """Quote text that a spreadsheet would run as a formula, since a page's title is untrusted."""
        value = super().serialize_field(field, name, value)
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value
