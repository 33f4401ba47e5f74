"""The SQL ledger: the only truth about jobs, their photos and the files that they wrote."""

from unshade_storage.ledger.database import Ledger
from unshade_storage.ledger.errors import LeaseLostError, LedgerError, LedgerUnreachableError

__all__ = ["LeaseLostError", "Ledger", "LedgerError", "LedgerUnreachableError"]
