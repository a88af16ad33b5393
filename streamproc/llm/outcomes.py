"""What can come of one call, by whose fault it is."""

from msgspec import Struct, field

from streamproc.llm.messages import Reply, Usage


class RateLimited(Struct, frozen=True):
    """Nobody's fault: wait."""

    reason: str


class RecordFault(Struct, frozen=True):
    """This request can never succeed."""

    cause: str
    message: str
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None


class OperatorFault(Struct, frozen=True):
    """No request succeeds until someone mends the key, the credit or the model's name."""

    reason: str


class ProviderFault(Struct, frozen=True):
    """Probably temporary, but it may be this record that makes the provider fail."""

    reason: str
    no_api_there: bool = False
    """Nothing accepted the connection, or a web page answered: what a wrong base_url looks like."""


class Rejected(Struct, frozen=True):
    """A 4xx that does not say whether the record or the configuration is at fault."""

    reason: str
    parameter: str = ""
    is_barred: bool = False
    """Forbidden or not found: mostly the configuration, but a firewall or a moderator says so of single records."""


Outcome = Reply | RateLimited | RecordFault | OperatorFault | ProviderFault | Rejected
