from ._digits import check_digit
from .amounts import split_evenly, to_cents
from .books import Books

__all__ = ["Books", "check_digit", "split_evenly", "to_cents"]
