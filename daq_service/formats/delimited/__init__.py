"""Delimited text as people, spreadsheets and instruments save it."""

from daq_service.formats.delimited.cells import spreadsheet_text
from daq_service.formats.delimited.table import Table, read_table

__all__ = ["Table", "read_table", "spreadsheet_text"]
