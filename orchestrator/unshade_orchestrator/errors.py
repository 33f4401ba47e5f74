"""What a command can be refused for."""


class WrongCallError(Exception):
    """The command cannot be carried out as it was given. The message names the fix."""


class BusyError(WrongCallError):
    """Another job is writing to the destination."""


class OutageError(Exception):
    """A service stayed out of reach for as long as the command would wait."""
