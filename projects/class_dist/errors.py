"""The exceptions that commands report as one message, without a traceback."""


class UserError(Exception):
    """Bad input or settings. Commands exit with status 2."""


class Interrupted(KeyboardInterrupt):
    """A run has saved itself and stopped on a signal. Commands exit with 128 + its number."""

    def __init__(self, signal: int, message: str) -> None:
        super().__init__(message)
        self.signal = signal
