"""Which optional parameters a server takes. It starts from the provider's kind and learns from refusals."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from streamproc.config.provider import Provider, ProviderKind
from streamproc.jsontext import JsonObject, to_text
from streamproc.llm.messages import Message, Request, ResponseFormat
from streamproc.llm.outcomes import Rejected

_CAP_NAMES = ("max_tokens", "max_completion_tokens")
_FORMATS = ("json_schema", "any_of", "json_object")
_OPTIONAL = ("temperature", "prompt_cache_key")
_NAMES_THE_FORMAT = re.compile(r"response_format|json_object|schema|does not match declared type", re.IGNORECASE)
_NO_HOST_TAKES_THE_PARAMETERS = "No endpoints found that can handle the requested parameters"
_ASKS_FOR_JSON: Message = {"role": "system", "content": "Answer in JSON."}


@dataclass(frozen=True)
class Dialect:
    """Each list holds the choices not yet refused, best first."""

    cap_names: tuple[str, ...]
    formats: tuple[str, ...] = _FORMATS
    refused: frozenset[str] = frozenset()

    @classmethod
    def usual_for(cls, provider: Provider) -> Self:
        if provider.kind is ProviderKind.OPENAI and "api.openai.com" in (provider.base_url or "api.openai.com"):
            return cls(_CAP_NAMES[::-1])
        # Ollama reads only max_tokens, and silently ignores the other name.
        cap_names = _CAP_NAMES[::-1] if provider.kind is ProviderKind.AZURE else _CAP_NAMES
        is_claude = "claude" in provider.model.lower()
        return cls(cap_names, _FORMATS[1:] if is_claude else _FORMATS, refused=frozenset({"prompt_cache_key"}))

    @classmethod
    def from_stored(cls, stored: str) -> Self:
        fields = json.loads(stored)
        return cls(tuple(fields["cap_names"]), tuple(fields["formats"]), frozenset(fields["refused"]))

    def to_stored(self) -> str:
        return json.dumps({"cap_names": self.cap_names, "formats": self.formats, "refused": sorted(self.refused)})

    def without(self, parameter: str) -> Self:
        return replace(self, refused=self.refused | {parameter})

    def body(self, request: Request, provider: Provider) -> JsonObject:
        body: JsonObject = {"model": provider.model, "messages": _messages_of(request)}
        body[self.cap_names[0]] = request.cap
        for name, value in (("temperature", provider.temperature), ("prompt_cache_key", request.prefix_id)):
            if value is not None and name not in self.refused:
                body[name] = value
        if request.response_format and self.formats:
            body["response_format"] = asked = _format_of(request.response_format, self.formats[0])
            if asked["type"] == "json_object" and not any(
                "json" in message["content"].lower() for message in request.messages
            ):
                body["messages"] = (_ASKS_FOR_JSON, *body["messages"])  # that mode is refused without the word
        chosen = {"reasoning_effort": provider.reasoning_effort, "service_tier": provider.service_tier}
        return body | {name: value for name, value in chosen.items() if value} | provider.extra_body

    def encode(self, request: Request, provider: Provider) -> bytes:
        """A lone surrogate cannot be sent, and its escape is refused: it becomes "?"."""
        body, form = self.body(request, provider), request.response_format
        if form and body.get("response_format") is form.body and body["messages"] is request.messages:
            del body["messages"], body["response_format"]  # both are mostly the same for every record
            rest = f'"messages":{request.messages_text},"response_format":{form.text}'
            return f"{to_text(body)[:-1]},{rest}}}".encode(errors="replace")
        return to_text(body).encode(errors="replace")

    def after(self, rejection: Rejected, request: Request) -> Self | None:
        """The dialect without the parameter that the rejection names, if it names one."""
        # A message may quote the record, so its words count only when the request held none.
        named = rejection.parameter or (rejection.reason if request.is_health_check else "")
        if rejection.is_barred:
            # OpenRouter's 404 names no parameter. The temperature is the only one that the user did not ask for.
            may_help = _NO_HOST_TAKES_THE_PARAMETERS in named and "temperature" not in self.refused
            return self.without("temperature") if may_help else None
        if self.cap_names[0] in named and len(self.cap_names) > 1 and "too large" not in rejection.reason:
            return replace(self, cap_names=self.cap_names[1:])
        for name in _OPTIONAL:
            if name in named and name not in self.refused:
                return self.without(name)
        if self.formats and (form := request.response_format) and _NAMES_THE_FORMAT.search(named):
            refused = _format_of(form, self.formats[0])
            return replace(self, formats=tuple(name for name in self.formats if _format_of(form, name) != refused))
        return None


def _format_of(form: ResponseFormat, name: str) -> JsonObject:
    return form.body if name == "json_schema" else form.for_claude if name == "any_of" else {"type": "json_object"}


def _messages_of(request: Request) -> Sequence[Mapping[str, object]]:
    if not request.images:
        return request.messages
    own = request.messages[-1 - 2 * request.follow_ups]
    images = [{"type": "image_url", "image_url": {"url": url}} for url in request.images]
    shown = {"role": "user", "content": [{"type": "text", "text": own["content"]}, *images]}
    return [shown if message is own else message for message in request.messages]
