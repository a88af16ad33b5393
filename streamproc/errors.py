"""Errors, split by who must act."""

CAUSES = (
    "invalid_encoding", "invalid_json", "not_an_object", "invalid_row", "too_large", "too_deep", "no_source_attributes",
    "context_length", "request_too_large", "content_filter", "refusal", "rejected", "provider_error",
    "truncated", "unreadable_reply", "invalid_value", "result_too_large", "result_refused",
    "wrong_format", "unknown_schema", "undecodable", "incomplete_change", "invalid_image", "invalid_pdf",
)  # fmt: skip
"""Every cause that a RecordError can have."""


class StreamprocError(Exception):
    """Base of every error that streamproc raises on purpose. Its text is written for the user."""


class ConfigError(StreamprocError):
    """The pipeline, its schema or an input file is wrong. Its author must change it."""


class NotFoundError(ConfigError):
    """There is nothing of that name or id."""


class ConflictError(ConfigError):
    """What was asked does not fit the state that the thing is in."""


class TooLargeError(ConfigError):
    """An input is past a stated limit of size."""


class ServiceError(StreamprocError):
    """The provider, Kafka, Redis or the database refused or could not be reached. The operator must act."""


class UnreachableError(ServiceError):
    """A service does not answer. The text also says which settings to check, as a command may have just been set up."""

    def __init__(self, message: str, service: str = "A service") -> None:
        super().__init__(message)
        self.outage = f"{service} does not answer. If it is running, `streamproc check` looks for the cause"
        """For a page that stays open, where the settings have most likely worked before."""


class RecordError(StreamprocError):
    """One record cannot be extracted, and trying again would not help. Other records are unaffected."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(cause, message)
        self.cause = cause
        self.message = message

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}"

    def detached(self) -> "RecordError":
        """A copy to keep. It has no traceback, whose frames would keep the record's prompts and images in memory."""
        return RecordError(self.cause, self.message)
