"""Errors, as the Status objects that a Kubernetes API server answers with."""

from towtank.manifests.fields import Json

_CODES = {
    "BadRequest": 400,
    "Unauthorized": 401,
    "Forbidden": 403,
    "NotFound": 404,
    "MethodNotAllowed": 405,
    "NotAcceptable": 406,
    "AlreadyExists": 409,
    "Conflict": 409,
    "Expired": 410,
    "RequestEntityTooLarge": 413,
    "UnsupportedMediaType": 415,
    "Invalid": 422,
    "InternalError": 500,
    "ServiceUnavailable": 503,
    "Timeout": 504,
}


class StatusError(Exception):
    def __init__(self, reason: str, message: str, details: Json | None = None) -> None:
        super().__init__(message)
        self.reason, self.code, self.details = reason, _CODES[reason], details

    def manifest(self) -> Json:
        return status("Failure", self.details) | {"message": str(self), "reason": self.reason, "code": self.code}


def status(outcome: str, details: Json | None = None) -> Json:
    head = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": outcome}
    return head | {"details": details} if details else head


def bad_request(message: str) -> StatusError:
    return StatusError("BadRequest", message)


def no_such_path() -> StatusError:
    return StatusError("NotFound", "the server could not find the requested resource")


def invalid(kind: str, name: str, field: str, problem: str) -> StatusError:
    """kubectl prints the cause, and other clients the message."""
    details = {
        "name": name,
        "kind": kind,
        "causes": [{"reason": "FieldValueInvalid", "message": problem, "field": field}],
    }
    return StatusError("Invalid", f'{kind} "{name}" is invalid: {field}: {problem}', details)
