"""How each provider words its replies and errors. docs/providers.md names the sources."""

import json
from dataclasses import dataclass, field

from tests.support.provider import Call, Response, api_error, completion, raw
from tests.support.strict_mode import schema_nodes

THINKING_TOKENS = 1500
ANSWER_TOKENS = 20
PROMPT_TOKENS = 100


def reply(call: Call, fits: bool, usage: dict, **message) -> Response:
    content = json.dumps({"ref": call.ref, "colour": "red"}) if fits else ""
    body = json.loads(completion(content, "stop" if fits else "length", usage=usage).body)
    body["choices"][0]["message"] |= message
    return raw(200, body)


def with_details(call: Call, fits: bool) -> Response:
    used = min(call.output_cap, THINKING_TOKENS + ANSWER_TOKENS)
    details = {"reasoning_tokens": min(used, THINKING_TOKENS)}
    return reply(call, fits, {"completion_tokens": used, "completion_tokens_details": details})


def without_details(call: Call, fits: bool, **message) -> Response:
    return reply(call, fits, {"completion_tokens": min(call.output_cap, THINKING_TOKENS + ANSWER_TOKENS)}, **message)


def in_the_total(call: Call, fits: bool) -> Response:
    total = PROMPT_TOKENS + min(call.output_cap, THINKING_TOKENS + ANSWER_TOKENS)
    return reply(call, fits, {"completion_tokens": ANSWER_TOKENS * fits, "total_tokens": total})


def in_parts(call: Call, fits: bool) -> Response:
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": '{"ref": "a draft"}'}]}
    answer = {"type": "text", "text": json.dumps({"ref": call.ref, "colour": "red"})}
    return without_details(call, fits, content=[thought, answer] if fits else [thought])


def openai(call: Call, fits: bool) -> Response:
    if "max_tokens" in call.body:
        return api_error(400, "unsupported_parameter", "Use 'max_completion_tokens' instead.", param="max_tokens")
    if "temperature" in call.body and call.body.get("reasoning_effort") != "none":
        return api_error(400, "unsupported_value", "Only the default (1) is supported.", param="temperature")
    spent = "Could not finish the message because max_tokens or model output limit was reached."
    return with_details(call, fits) if fits else api_error(400, message=spent)


def anthropic(call: Call, fits: bool) -> Response:
    if (asked := call.body.get("response_format")) and (fault := anthropic_format_fault(asked)):
        return api_error(400, message=fault)
    return without_details(call, fits)


def anthropic_format_fault(response_format: dict) -> str | None:
    if response_format["type"] != "json_schema":
        return "response_format.type: Input should be 'json_schema'"
    if not response_format["json_schema"]["strict"]:
        return "response_format.json_schema.strict: Input should be True"
    nodes = [*schema_nodes(response_format["json_schema"]["schema"])]
    if any("enum" in node and isinstance(node["type"], list) for node in nodes):
        return "output_format.schema: Invalid schema: Enum value 'red' does not match declared type"
    if (unions := sum("anyOf" in node or isinstance(node["type"], list) for node in nodes)) > 16:
        return f"Schemas contains too many parameters with union types ({unions} parameters with type arrays or anyOf)."
    return None


def openrouter(call: Call, fits: bool) -> Response:
    if "temperature" in call.body and call.body["provider"]["require_parameters"]:
        said = "No endpoints found that can handle the requested parameters."
        return raw(404, {"error": {"code": 404, "message": said}})
    return with_details(call, fits)


def groq(call: Call, fits: bool) -> Response:
    return with_details(call, fits) if fits else api_error(400, "json_validate_failed", "Failed to generate JSON.")


def gemini_error(code: int, status: str, message: str) -> Response:
    return raw(code, [{"error": {"code": code, "message": message, "status": status}}])


def flat_error(status: int, message: str, headers=None) -> Response:
    return raw(status, {"object": "error", "message": message, "type": "error", "param": None, "code": None}, headers)


@dataclass
class Profile:
    think: object
    """Answers a call, given whether its cap leaves room for the thinking and the answer."""
    rate_limit: Response = field(default_factory=lambda: api_error(429, "rate_limit_exceeded", "Rate limit reached."))
    no_credit: tuple[Response, ...] = ()
    bad_records: dict[str, Response] = field(default_factory=dict)
    """By the cause that the record must fail with."""
    limit_headers: tuple[str, str] | None = ("x-ratelimit-limit-requests", "x-ratelimit-limit-tokens")

    def answer(self, call: Call) -> Response:
        return self.think(call, call.output_cap >= THINKING_TOKENS + ANSWER_TOKENS)


_TOO_LONG = "This model's maximum context length is 8192 tokens."
_GEMINI_QUOTA = (
    "You exceeded your current quota, please check your plan and billing details. For more information on this error, "
    "head to: https://ai.google.dev/gemini-api/docs/rate-limits. To monitor your current usage, head to: "
    "https://ai.dev/rate-limit. \n* Quota exceeded for metric: "
    "generativelanguage.googleapis.com/generate_content_free_tier_requests, limit: {limit}, model: gemini-3.1-pro"
)
_ANTHROPIC_CAP = {"type": "rate_limit_error", "message": "", "details": {"error_code": "enforced_spend_limit_reached"}}
PROFILES = {
    "OpenAI": Profile(
        openai,
        no_credit=(api_error(429, type="insufficient_quota"), api_error(429, "project_spend_limit_exceeded")),
        bad_records={
            "context_length": api_error(400, "context_length_exceeded"),
            "refusal": completion(None, refusal="No."),
        },
    ),
    "Azure OpenAI": Profile(openai, bad_records={"content_filter": api_error(400, "content_filter")}),
    "Anthropic": Profile(
        anthropic,
        api_error(429, message="This request would exceed your rate limit.", type="rate_limit_error"),
        (
            raw(429, {"type": "error", "error": _ANTHROPIC_CAP}),
            api_error(429, message="You have reached your API usage limits.", type="rate_limit_error"),
            api_error(400, message="You have reached your specified API usage limits."),
            api_error(400, message="Your credit balance is too low to access the Anthropic API."),
        ),
        {"context_length": api_error(400, message="prompt is too long: 250000 tokens > 200000 maximum")},
    ),
    "Gemini": Profile(
        in_the_total,
        gemini_error(429, "RESOURCE_EXHAUSTED", _GEMINI_QUOTA.format(limit=15)),
        (
            gemini_error(429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted. Please go to AI Studio."),
            gemini_error(429, "RESOURCE_EXHAUSTED", _GEMINI_QUOTA.format(limit=0)),
        ),
        bad_records={
            "content_filter": raw(200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
            "context_length": gemini_error(
                400, "INVALID_ARGUMENT", "The input token count (2000000) exceeds the maximum"
            ),
        },
        limit_headers=None,
    ),
    "Mistral": Profile(
        in_parts,
        flat_error(429, "Rate limit exceeded"),
        (flat_error(429, "Rate limit exceeded", {"x-ratelimit-limit-req-minute": "0"}),),
        {"context_length": flat_error(400, "Too large for model with 32768 maximum context length")},
        ("x-ratelimit-limit-req-minute", "x-ratelimit-limit-tokens-minute"),
    ),
    "OpenRouter": Profile(
        openrouter,
        no_credit=(raw(402, {"error": {"code": 402, "message": "Insufficient credits."}}),),
        bad_records={"rejected": raw(403, {"error": {"code": 403, "message": "Your input was flagged."}})},
        limit_headers=None,
    ),
    "Groq": Profile(groq, bad_records={"request_too_large": api_error(413, message="Request too large")}),
    "vLLM": Profile(
        lambda call, fits: without_details(call, fits, reasoning_content="Let me see."),
        bad_records={"context_length": flat_error(400, _TOO_LONG)},
        limit_headers=None,
    ),
    "Ollama": Profile(lambda call, fits: without_details(call, fits, reasoning="Let me see."), limit_headers=None),
}
