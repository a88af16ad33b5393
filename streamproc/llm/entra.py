"""Tokens from Microsoft Entra ID, for Azure OpenAI without a key."""

import asyncio
import os
import re

from streamproc.errors import ConfigError
from streamproc.llm.outcomes import OperatorFault, ProviderFault
from streamproc.network import check_aiohttp_environment, proxy_login_problem

_SCOPE = "https://cognitiveservices.azure.com/.default"
_AUTHORITY = "login.microsoftonline.com"
_TOKEN_SECONDS = 20


class EntraId:
    def __init__(self) -> None:
        try:
            from azure.identity.aio import DefaultAzureCredential, get_bearer_token_provider
        except ImportError:
            raise ConfigError(
                "`auth: entra_id` needs the `azure` extra, which is not installed. Run `pip install '.[azure]'` in a "
                "checkout, or add it to what you installed from: `pip install 'PATH.whl[azure]'`."
            ) from None
        authority = os.environ.get("AZURE_AUTHORITY_HOST", _AUTHORITY)
        check_aiohttp_environment(authority if "://" in authority else f"https://{authority}", "Entra ID's client")
        try:
            self._credential = DefaultAzureCredential(retry_total=1)  # longer outages are the breaker's to wait out
        except (ValueError, OSError) as error:
            raise ConfigError(
                f"Entra ID cannot be set up ({type(error).__name__}). Check the AZURE_* environment variables"
            ) from None
        self._cached_token = get_bearer_token_provider(self._credential, _SCOPE)
        self._has_worked = False

    async def close(self) -> None:
        await self._credential.close()

    async def token(self) -> str | OperatorFault | ProviderFault:
        """The library raises one error for a refusal and an outage. Settings that have worked point to an outage."""
        try:
            async with asyncio.timeout(_TOKEN_SECONDS):
                token = await self._cached_token()
        except Exception as error:  # each source of tokens lets errors of its own through
            if problem := proxy_login_problem(error):
                return OperatorFault(f"Entra ID cannot be reached: {problem}")
            # Only the code: the text is long, and has a new trace id each time, which would be logged as a new outage.
            code = re.search(r"AADSTS\d+", str(error))
            reason = "Entra ID gave no token" + (f" ({code[0]})" if code else "")
            if self._has_worked:
                return ProviderFault(reason)
            return OperatorFault(f"{reason}; check the managed identity, the AZURE_* variables or `az login`")
        self._has_worked = True
        return token
