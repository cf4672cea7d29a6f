"""Exceptions for invalid input, as distinct from programming errors."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Invalid input. `message` tells the sender what to correct.

    Commands print the error and exit with status 2; the server responds with 422.
    """

    def __init__(
        self, message: str, *, field: str | None = None, location: str | None = None
    ) -> None:
        super().__init__(": ".join(part for part in (location, field, message) if part))
        self.message = message
        self.field = field
        self.location = location

    def with_source(self, source: object) -> InputError:
        """Return a copy of this error with `source` prepended to its `location`."""
        location = f"{source}, {self.location}" if self.location else str(source)
        return type(self)(self.message, field=self.field, location=location)


class TooLargeError(InputError):
    """Input that exceeds a documented size limit. The server responds with 413."""


class NoRowsError(InputError):
    """A file that has a header but no data rows."""


@contextmanager
def add_error_source(source: object) -> Iterator[None]:
    """Prepend `source` to the location of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        raise error.with_source(source) from error
