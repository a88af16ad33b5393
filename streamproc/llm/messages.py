"""What is asked of a model, and what comes back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Self, TypedDict

from msgspec import Struct
from msgspec.structs import replace

from streamproc import jsontext
from streamproc.llm.response_format import ResponseFormat as ResponseFormat

if TYPE_CHECKING:
    from streamproc.llm.metering import Meter

BYTES_PER_TOKEN_AT_WORST = 3
# OpenAI counts an A4 page in high detail as 1,105 tokens, and a token stands for four bytes here.
_BYTES_COUNTED_PER_IMAGE = 4420


class Message(TypedDict):
    role: str
    content: str


async def _discard(reply: "Reply") -> None:
    pass


@lru_cache(maxsize=64)
def _system_message_text(content: str) -> str:
    return jsontext.to_text(Message(role="system", content=content))


class Request(Struct, frozen=True):
    messages: tuple[Message, ...]
    output_cap: int
    response_format: ResponseFormat | None = None
    prefix_id: str | None = None
    """The same for all requests that begin alike, so that the provider can route them to its prompt cache."""
    is_health_check: bool = False
    images: tuple[str, ...] = ()
    """Addresses or data URLs. They go with the record's own message."""
    blank_system: str | None = None
    """If the system prompt holds the record: the same prompt for an empty one."""
    follow_ups: int = 0
    validate: Callable[[str], str | None] = lambda content: None
    """Says what is wrong with a reply's text, in words for the model, or None if it can be used."""
    opens_record: bool = False
    """Nothing has been paid for this request's record yet."""
    # The wrappers set the rest.
    raised_cap: int | None = None
    meters: tuple["Meter", ...] = ()
    save: Callable[["Reply"], Awaitable[None]] = _discard
    """Gets the reply even if the caller is cancelled meanwhile, as it is paid for by then."""

    @property
    def cap(self) -> int:
        return self.raised_cap or self.output_cap

    @property
    def prompt_bytes(self) -> int:
        text = sum(len(message["content"].encode(errors="replace")) for message in self.messages)
        return text + _BYTES_COUNTED_PER_IMAGE * len(self.images)

    @property
    def messages_text(self) -> str:
        """As JSON. Most of it is the system prompt, which is encoded only once unless it holds the record."""
        first, *others = self.messages
        if first["role"] != "system" or self.blank_system is not None or not others:
            return jsontext.to_text(self.messages)
        return f"[{_system_message_text(first['content'])},{jsontext.to_text(others)[1:]}"

    def followed_by(self, answer: str, question: str) -> Self:
        turns: tuple[Message, ...] = ({"role": "assistant", "content": answer}, {"role": "user", "content": question})
        return replace(self, messages=self.messages + turns, follow_ups=self.follow_ups + 1)

    def health_check(self) -> Self:
        """The same request without its record. If this fails too, the record is not to blame.

        It uses the configured output cap, so that a refused larger one is not mistaken for an outage.
        """
        own = [message["content"] for message in self.messages if message["role"] == "system"]
        prompts = own if self.blank_system is None else [self.blank_system]
        empty: Message = {"role": "user", "content": "An empty JSON record: {}"}
        messages = (*(Message(role="system", content=prompt) for prompt in prompts), empty)
        return replace(self, messages=messages, is_health_check=True, images=(), raised_cap=None, save=_discard)


@dataclass(frozen=True)
class Usage:
    """Tokens as the provider reported them. Those read from or written to its cache are part of the input."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_input_tokens + other.cached_input_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


class Reply(Struct, frozen=True):
    content: str
    model: str
    usage: Usage
    """What the reply took when it was paid for."""
    cost_usd: float | None = None
    """Of that usage. None if the model's price is not known."""
    cached: bool = False
    truncated: bool = False
    reasoning_tokens: int = 0
    service_tier: str = ""
    provider: str = ""
    """Its name, if there are several."""
    is_fallback: bool = False
    key: str = ""
    """In the cache, if it is there."""

    def to_stored(self) -> bytes:
        usage = dict(vars(self.usage))
        # Beside `usage`, since a worker of an earlier release refuses unknown keys in it.
        written = {"cache_write_tokens": tokens} if (tokens := usage.pop("cache_write_tokens")) else {}
        return jsontext.encode({"content": self.content, "model": self.model, "usage": usage} | written)

    @classmethod
    def from_stored(cls, stored: bytes) -> Self:
        fields = jsontext.DECODER.decode(stored.decode())
        usage = Usage(**fields["usage"], cache_write_tokens=fields.get("cache_write_tokens", 0))
        return cls(fields["content"], fields["model"], usage, cached=True)
