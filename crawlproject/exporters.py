"""Feed formats of the ready project."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter


class SafeCsvExporter(CsvItemExporter):
    """A page's title is a stranger's text, which a spreadsheet must not run as a formula."""

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        value = super().serialize_field(field, name, value)
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value
