"""What can go wrong in the ledger."""


class LedgerError(Exception):
    """The request cannot be met, however often it is made. The message holds no secret."""


class LedgerUnreachableError(LedgerError):
    """The database is out of reach for now."""


class LedgerFullError(LedgerUnreachableError):
    """The database's disk has no room left."""


class LedgerDamagedError(LedgerError):
    """SQLite's file is corrupt, or no database. The message says how to go on."""


class LeaseLostError(LedgerError):
    """The work has been given to someone else, or called off."""
