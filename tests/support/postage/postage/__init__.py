from .prices import quote, receipt
from .words import initials

__all__ = ["initials", "quote", "receipt"]
