from .numbers import chunks, clamp, grade, span, total
from .stock import Stock, StockError, save

__all__ = ["Stock", "StockError", "chunks", "clamp", "grade", "save", "span", "total"]
