"""What makes two providers the same, for the cache and for the rate limit. Part of the stored formats."""

import hashlib
import json
import os
from urllib.parse import urlsplit

from streamproc import jsontext
from streamproc.config.fields import key_in
from streamproc.config.provider import Auth, Fallback, Provider, ProviderKind
from streamproc.llm.messages import Request

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY_PREFIXES = ("sk-proj-", "sk-svcacct-", "sk-admin-")
_NO_KEY = "not-needed"


def address_of(provider: Provider) -> str:
    """A local server's port does not affect its answers, so it is left out."""
    return "local" if provider.kind is ProviderKind.LOCAL else (provider.base_url or _OPENAI_URL).rstrip("/")


def withholds_openai_key(provider: Provider) -> bool:
    """Whether OPENAI_API_KEY is meant for another server than this provider's, which names no key of its own."""
    if provider.kind is not ProviderKind.OPENAI or provider.api_key_env:
        return False
    host = urlsplit(address_of(provider)).hostname or ""
    if provider.base_url == os.environ.get("OPENAI_BASE_URL") or f".{host}".endswith(".api.openai.com"):
        return False
    # Many users keep a compatible server's key in that variable, so the first provider is sent any but OpenAI's own.
    return isinstance(provider, Fallback) or os.environ.get("OPENAI_API_KEY", "").startswith(_OPENAI_KEY_PREFIXES)


def api_key_of(provider: Provider) -> str:
    if provider.kind is ProviderKind.LOCAL or provider.auth is Auth.ENTRA_ID or withholds_openai_key(provider):
        return _NO_KEY
    is_azure = provider.kind is ProviderKind.AZURE
    variable = provider.api_key_env or ("AZURE_OPENAI_API_KEY" if is_azure else "OPENAI_API_KEY")
    required = bool(provider.api_key_env) or is_azure or address_of(provider) == _OPENAI_URL
    return key_in(variable, required=required) or _NO_KEY


def by_name(provider: Provider) -> dict[str, Provider]:
    """The provider and its fallbacks, named for metadata, metrics and the log. One alone needs no name."""
    if not provider.fallbacks:
        return {"": provider}
    named: dict[str, Provider] = {}
    for place, one in enumerate((provider, *provider.fallbacks), 1):
        name = f"{one.model or 'default'}@{urlsplit(address_of(one)).netloc or 'local'}"
        named[f"{name}#{place}" if name in named else name] = one
    return named


def quota_id(provider: Provider) -> str:
    """The same for all pipelines that draw on one rate limit: one endpoint, key and model. No token is in it."""
    return hashlib.sha256(jsontext.to_bytes([address_of(provider), api_key_of(provider), provider.model])).hexdigest()


def model_identity(provider: Provider, *, name_default_address: bool = True) -> list[object]:
    """What decides a model's answers. The documents' stored keys have "" where no base_url is set."""
    address = address_of(provider) if provider.base_url or name_default_address else ""
    tuning = [provider.reasoning_effort, json.dumps(provider.extra_body, sort_keys=True)]
    is_tuned = provider.reasoning_effort or provider.extra_body  # otherwise left out, which keeps earlier keys
    # No temperature counts as 0. So does a refused one, and a pipeline keeps its answers when it stops sending that.
    temperature = float(provider.temperature or 0)
    return [provider.kind, address, provider.model, temperature, *(tuning if is_tuned else ())]


def cache_key(provider: Provider, request: Request) -> str:
    """The output cap is left out: it does not change a reply that ended by itself."""
    response_format = request.response_format and request.response_format.digest
    model, *rest = map(jsontext.to_text, (model_identity(provider), response_format, *request.images))
    asked = f"[{','.join((model, request.messages_text, *rest))}]"
    return hashlib.sha256(asked.encode(errors="backslashreplace")).hexdigest()
