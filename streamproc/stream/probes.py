"""Serves /metrics, /healthz and /readyz. On the worker's own loop, so an answer shows that the loop is alive."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from streamproc.errors import ConfigError


@asynccontextmanager
async def serve_probes(
    host: str, port: int, registry: CollectorRegistry, why_not_ready: Callable[[], list[str]]
) -> AsyncIterator[str]:
    """Yields the address of the metrics page."""

    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def readyz(request: web.Request) -> web.Response:
        reasons = why_not_ready()
        return web.Response(text="\n".join(reasons or ["ready"]) + "\n", status=503 if reasons else 200)

    app = web.Application()
    app.add_routes([web.get(f"/{page.__name__}", page) for page in (metrics, healthz, readyz)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise ConfigError(f"cannot serve metrics on {host}:{port}: {error.strerror}. Use --metrics-port") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/metrics"
    finally:
        await runner.cleanup()
