"""Reads one HTTP response from a provider, and decides whose fault a failure is."""

import json
import re
from typing import Any

from streamproc.jsontext import JsonObject
from streamproc.llm.messages import Reply, Usage
from streamproc.llm.outcomes import OperatorFault, Outcome, ProviderFault, RateLimited, RecordFault, Rejected
from streamproc.network import PROXY_LOGIN_REFUSED

_LONGEST_MESSAGE = 300
_SHORTEST_KEY = 8
"""Anything shorter is a placeholder, such as "x", and would blank out ordinary words."""
_NO_CREDIT_CODE = re.compile(
    r"insufficient_quota|budget_exceeded|credit_balance|(spend|usage)_limit_(exceeded|reached)"
)
_NO_CREDIT_MESSAGE = re.compile(
    r"budget (has been )?exceeded|(crossed|exceeded) ?budget|API usage limits|spend(ing)? (limit|cap)"
    r"|credits? (are|is) (depleted|exhausted)|insufficient (balance|credit)|credit balance is too low",
    re.IGNORECASE,
)
_LIMIT_OF_ZERO = re.compile(r"Quota exceeded for metric: \S+, limit: 0(?![\d.]\d)")
"""Gemini says this of a model that the plan does not include. It comes after the part of the message that is quoted."""
_TOO_LONG_CODES = frozenset({"context_length_exceeded", "exceed_context_size_error"})
_TOO_LONG_MESSAGE = re.compile(r"maximum context length|prompt is too long|input token count.{0,20} exceeds")


def read_outcome(status: int, content: bytes, key: str = "") -> Outcome:
    """Messages end up in logs and dead letters, and some servers echo the API key in them. It is blanked out."""
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        if status == 200 and content.lstrip().startswith(b"<"):
            return ProviderFault("it answered with a web page", no_api_there=True)
        body = {}
    return read_body(status, body, key)


def read_body(status: int, body: object, key: str = "") -> Outcome:
    fields = _first(body) or _object(body)  # Gemini wraps its errors in an array
    return _read_success(fields, key) if status == 200 else _read_error(status, fields, key)


def _read_success(body: JsonObject, key: str) -> Outcome:
    choice = _first(body.get("choices"))
    message, finish = _object(choice.get("message")), str(choice.get("finish_reason"))
    usage, reasoning_tokens = _read_usage(_object(body.get("usage")))
    if finish.startswith("content_filter"):  # Gemini adds the reason
        return RecordFault("content_filter", "the provider's content filter stopped the answer", usage)
    if message.get("refusal"):
        return RecordFault("refusal", f"the model refused: {_quotable(message['refusal'], key)}", usage)
    content, truncated = _text_of(message.get("content")), finish in ("length", "model_length")
    if body.get("error") or finish == "error" or content is None or not (message or truncated):
        return ProviderFault("it answered 200 without a chat completion")
    return Reply(
        content if content.strip() or truncated else _answer_in_reasoning(message),
        str(body.get("model") or ""),
        usage,
        truncated=truncated,
        reasoning_tokens=reasoning_tokens,
        service_tier=str(body.get("service_tier") or ""),
    )


def _read_usage(reported: JsonObject) -> tuple[Usage, int]:
    """With the tokens of thinking. Gemini bills them as output, but shows them only in the total."""
    prompt, completion = _count(reported.get("prompt_tokens")), _count(reported.get("completion_tokens"))
    unlisted = _count(_count(reported.get("total_tokens")) - prompt - completion) if prompt else 0
    cache = _object(reported.get("prompt_tokens_details"))
    usage = Usage(
        prompt, completion + unlisted, _count(cache.get("cached_tokens")), _count(cache.get("cache_write_tokens"))
    )
    return usage, _count(_object(reported.get("completion_tokens_details")).get("reasoning_tokens")) or unlisted


def _text_of(content: object) -> str | None:
    """Mistral's thinking models send a list of `thinking` and `text` parts."""
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in map(_object, content) if part.get("type") == "text")
    return content or "" if isinstance(content, str | None) else None


def _answer_in_reasoning(message: JsonObject) -> str:
    """A server that enforces a schema may file the whole answer as thinking. Amid prose, an object is only a draft."""
    text = str(message.get("reasoning_content") or message.get("reasoning") or "")
    try:
        return text if isinstance(json.loads(text), dict) else ""
    except (ValueError, RecursionError):
        return ""


def _read_error(status: int, body: JsonObject, key: str) -> Outcome:
    error = body.get("error") or body  # vLLM and Mistral put the fields at the top
    details = error if isinstance(error, dict) else {"message": error}
    message = _quotable(details.get("message") or "", key)
    codes = {str(details.get("code")), str(details.get("type")), str(_object(details.get("details")).get("error_code"))}
    said = f"HTTP {status}: {message}" if message else f"HTTP {status}"

    # Only a 429 is judged by its words. Other errors may quote the record.
    if (
        status == 402
        or any(map(_NO_CREDIT_CODE.search, codes))
        or (status == 429 and _NO_CREDIT_MESSAGE.search(message))
    ):
        return OperatorFault(f"the account has no credit or quota left ({said})")
    if status == 429 and _LIMIT_OF_ZERO.search(str(details.get("message"))):
        return OperatorFault(f"the account's plan allows no calls to this model ({said})")
    if status == 407:
        return OperatorFault(PROXY_LOGIN_REFUSED)
    if status == 401:  # the message quotes part of the key
        return OperatorFault("the API key was refused (HTTP 401)")
    if status == 403:
        return Rejected(f"access was denied ({said})", is_barred=True)
    if status in (404, 405) or 300 <= status < 400:
        return Rejected(f"the model or the address is unknown; check model and base_url ({said})", is_barred=True)
    if status == 413 or (status == 429 and "request too large" in message.lower()):
        return RecordFault("request_too_large", said)
    if status == 429:
        return RateLimited(said)
    if "json_validate_failed" in codes or "Could not finish the message because max_" in message:
        return Reply("", "", Usage(), truncated=True)
    if codes & _TOO_LONG_CODES or _TOO_LONG_MESSAGE.search(message):
        return RecordFault("context_length", said)
    if codes & {"content_filter", "content_policy_violation"}:
        return RecordFault("content_filter", said)
    if 400 <= status < 500 and status not in (408, 409):
        return Rejected(said, str(details.get("param") or ""))
    return ProviderFault(f"HTTP {status}")


def _quotable(message: object, key: str) -> str:
    """One short line that any log or header can hold."""
    text = str(message).replace(key, "[key]") if len(key) >= _SHORTEST_KEY else str(message)
    return " ".join(text.split())[:_LONGEST_MESSAGE].encode(errors="replace").decode()


def _object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _first(values: Any) -> JsonObject:
    return _object(values[0]) if isinstance(values, list) and values else {}


def _count(value: Any) -> int:
    return value if isinstance(value, int) and value > 0 else 0
