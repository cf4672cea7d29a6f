"""Service errors other than invalid input. Each has an HTTP status."""


class ServiceError(Exception):
    status: int


class UnauthenticatedError(ServiceError):
    status = 401


class ForbiddenError(ServiceError):
    status = 403


class NotFoundError(ServiceError):
    """Also raised for another organisation's id, so that ids reveal nothing."""

    status = 404


class ConflictError(ServiceError):
    status = 409


class UnavailableError(ServiceError):
    status = 503


class RetryLaterError(UnavailableError):
    """The cause is expected to pass, so a job that raises it has not failed."""


class TwoFactorRequiredError(ForbiddenError):
    """The organisation requires an authenticator, and this user has none."""


class TooManyRequestsError(ServiceError):
    status = 429

    def __init__(self, message: str, retry_after_s: int) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
