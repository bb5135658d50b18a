"""Columns that may stay in their files, and are read a part at a time or by row."""

from annotaudit.columns.column import Column, Part, stacked
from annotaudit.columns.table import Columns

__all__ = ["Column", "Columns", "Part", "stacked"]
