"""The `provider` section."""

import os
from enum import StrEnum
from typing import Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from streamproc.config.fields import EnvText, VariableName, check_service_url, folder_of
from streamproc.schema.model import Strict

_NOT_EXTRA = {
    "model": "Use provider.model",
    "service_tier": "Use provider.service_tier, which the price follows",
    "messages": "Use extraction.system_prompt and user_prompt",
    "max_tokens": "Use provider.max_output_tokens",
    "max_completion_tokens": "Use provider.max_output_tokens",
    "stream": "Replies are read whole",
    "n": "Only one reply is read",
}


class ProviderKind(StrEnum):
    OPENAI = "openai"
    AZURE = "azure"
    LOCAL = "local"


class Auth(StrEnum):
    API_KEY = "api_key"
    ENTRA_ID = "entra_id"


class ChargeRule(StrEnum):
    """What a provider takes from the token limit when a call arrives."""

    PROMPT = "prompt"
    PROMPT_PLUS_CAP = "prompt_plus_cap"
    LARGER_OF_BOTH = "larger_of_both"


class Limits(Strict):
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    charge: ChargeRule | None = None
    """Default: prompt_plus_cap for azure, else prompt."""


class Price(Strict):
    """US dollars for a million tokens, in the standard service tier."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    """Default: as input."""
    cache_write: NonNegativeFloat | None = None
    """Default: 1.25 times input."""


class Provider(Strict):
    NULL_IS_A_VALUE_OF = frozenset({"temperature"})

    kind: ProviderKind = ProviderKind.OPENAI
    model: EnvText = ""
    """For azure, the deployment. For local, a hub name or a GGUF file."""
    base_url: EnvText | None = Field(None, validate_default=True)
    """Default for openai: OPENAI_BASE_URL, else OpenAI itself."""
    auth: Auth = Auth.API_KEY
    """Azure only: entra_id signs in with a managed identity, a service principal or the Azure CLI."""
    api_key_env: VariableName | None = None
    """The name of the environment variable that holds the key."""
    api_version: EnvText | None = None
    """Azure only: selects the older route, by deployment."""
    max_concurrency: int | None = Field(None, gt=0, le=10_000)
    """Calls in flight per process. Default: 64, and 1 for local."""
    max_output_tokens: PositiveInt | None = None
    """Default: derived from the schema."""
    context_window: PositiveInt | None = None
    """Longer prompts fail before they are sent."""
    temperature: float | None = Field(0, ge=0, le=2)
    """With null, none is sent, and the model uses its own."""
    reasoning_effort: str | None = None
    """Sent as given, such as none or low."""
    service_tier: str | None = None
    """Sent as given, such as flex."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    """Further parameters of each request, sent as given."""
    timeout_seconds: PositiveFloat | None = None
    """For one call. Default: 120, and 900 for local and for the flex tier."""
    limits: Limits = Limits()
    price: Price | None = None
    """Default: the list price of the model, if it is known."""
    fallbacks: tuple["Fallback", ...] = ()
    """They answer, in this order, while the providers before them are unavailable."""

    def __hash__(self) -> int:
        return hash((self.kind, self.base_url, self.model))  # extra_body has no hash

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_intact(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(body.keys() & _NOT_EXTRA.keys()):
            raise ValueError(f"cannot set {taken[0]}. {_NOT_EXTRA[taken[0]]}")
        return body

    @field_validator("model")
    @classmethod
    def _model_file_is_beside_the_pipeline(cls, model: str, info: ValidationInfo) -> str:
        if not model or info.data.get("kind") is not ProviderKind.LOCAL:
            return model
        path = folder_of(info) / model
        is_file = (model.endswith(".gguf") and "/" not in model) or model.startswith(".") or path.exists()
        return str(path) if is_file else model

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None, info: ValidationInfo) -> str | None:
        if not url and info.data.get("kind") is ProviderKind.OPENAI:
            url = os.environ.get("OPENAI_BASE_URL")  # as the SDK does: the key may be meant for that server alone
        return check_service_url(url) if url else None

    @model_validator(mode="after")
    def _fits_the_kind(self) -> Self:
        if self.kind is not ProviderKind.LOCAL and not self.model:
            raise ValueError("has no model. Add `model: NAME` (for azure, the deployment's name)")
        if self.kind is ProviderKind.AZURE and not self.base_url:
            raise ValueError("has no base_url, which azure needs. Add `base_url: https://NAME.openai.azure.com`")
        if self.kind is ProviderKind.LOCAL and self.base_url:
            raise ValueError("of kind local starts its own server. Remove base_url, or use `kind: openai`")
        if self.api_version and self.kind is not ProviderKind.AZURE:
            raise ValueError("has api_version, which only azure takes. Remove it, or use `kind: azure`")
        if self.auth is Auth.ENTRA_ID and self.kind is not ProviderKind.AZURE:
            raise ValueError("has `auth: entra_id`, which only azure takes. Remove it, or use `kind: azure`")
        if self.auth is Auth.ENTRA_ID and self.api_key_env:
            raise ValueError("has both `auth: entra_id` and api_key_env. Remove one")
        return self

    @property
    def concurrency(self) -> int:
        return self.max_concurrency or (1 if self.kind is ProviderKind.LOCAL else 64)

    @property
    def timeout(self) -> float:
        return self.timeout_seconds or (900 if self.kind is ProviderKind.LOCAL or self.service_tier == "flex" else 120)

    @property
    def charge_rule(self) -> ChargeRule:
        usual = ChargeRule.PROMPT_PLUS_CAP if self.kind is ProviderKind.AZURE else ChargeRule.PROMPT
        return self.limits.charge or usual


class Fallback(Provider):
    """A provider of its own: it takes no setting from the one before it."""

    @field_validator("fallbacks")
    @classmethod
    def _are_not_nested(cls, fallbacks: tuple["Fallback", ...]) -> tuple["Fallback", ...]:
        if fallbacks:
            raise ValueError("cannot be nested. List all of them under the first provider")
        return fallbacks
