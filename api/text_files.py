"""Moved to `warehouse/text_files.py`."""

from ..warehouse.text_files import read_text

__all__ = ["read_text"]
