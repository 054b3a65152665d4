"""How a call can fail."""

from typing import ClassVar

from towtank.clusters.kube.api.messages import Code


class ApiError(Exception):
    code: ClassVar[Code] = "internal"


class NotFound(ApiError):
    code = "not_found"


class AlreadyExists(ApiError):
    code = "already_exists"


class Conflict(ApiError):
    code = "conflict"


class Forbidden(ApiError):
    """Admission refused the write."""

    code = "forbidden"


class Unavailable(ApiError):
    """The server refused the connection."""

    code = "unavailable"


class Unanswered(ApiError):
    """The server was silent until the connection was given up on."""

    code = "timeout"


class Throttled(ApiError):
    """The client's next token would come after the deadline. The call was never sent."""


ERRORS = {
    error.code: error for error in (ApiError, NotFound, AlreadyExists, Conflict, Forbidden, Unavailable, Unanswered)
}
# Asking again would get the same answer.
FINAL = (NotFound, AlreadyExists, Forbidden)
