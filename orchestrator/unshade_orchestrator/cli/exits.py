"""The exit code of each error that a user can mend."""

from unshade.errors import UnshadeError
from unshade_orchestrator.cli import FAILED, UNREACHABLE, WRONG_CALL
from unshade_orchestrator.errors import OutageError, WrongCallError
from unshade_storage.ledger.errors import LedgerError, LedgerFullError, LedgerUnreachableError
from unshade_storage.objects import DiskFullError, StoreError, UnreachableError
from unshade_worker.broker import BrokerError
from unshade_worker.settings import SettingsError


def exit_code(error: Exception) -> int | None:
    """None for an error that is a bug, and deserves its traceback."""
    if isinstance(error, DiskFullError | LedgerFullError):
        return FAILED
    if isinstance(error, UnreachableError | LedgerUnreachableError | BrokerError | OutageError):
        return UNREACHABLE
    if isinstance(error, WrongCallError | UnshadeError | StoreError | LedgerError | SettingsError):
        return WRONG_CALL
    return None
