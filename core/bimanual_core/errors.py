"""The errors that the product raises on purpose."""

from pathlib import Path


class BimanualError(Exception):
    """Base of every error that is reported as a message, without a traceback."""


class InputError(BimanualError):
    """Input that cannot be used. The command line exits with status 2."""

    def __init__(self, source: Path | str, cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source, self.cause, self.remedy = source, cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}. {self.remedy}."
