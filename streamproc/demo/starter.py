"""The starter pipeline, which `init` writes and the demo runs."""

import os
import re
from importlib import resources
from pathlib import Path

from streamproc.errors import ConfigError

OPENAI_MODEL = "gpt-4.1-mini"

_OPENAI = f"""\
  kind: openai          # reads OPENAI_API_KEY. Add base_url for any compatible server
  model: {OPENAI_MODEL}"""
_LOCAL = f"""\
  kind: local           # a small model on this machine, downloaded on first use
  # For OpenAI, set OPENAI_API_KEY and write instead:
  # kind: openai
  # model: {OPENAI_MODEL}"""
_PIPELINE = """\
name: {name}
schema: schema.yaml
provider:
{provider}

# `streamproc worker` and `streamproc send` need Kafka:
# kafka:
#   brokers: 127.0.0.1:9092

# With Redis, all workers share one rate limit and one cache:
# redis_url: redis://127.0.0.1:6379/0
"""


def write_starter(folder: Path) -> tuple[Path, Path]:
    """Returns the pipeline file and the sample. Uses OpenAI if there is a key for it, else a local model."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-")[:100] or "cats"
    provider = _OPENAI if os.environ.get("OPENAI_API_KEY", "").strip() else _LOCAL
    samples = resources.files("streamproc.samples")
    contents = {
        folder / "pipeline.yaml": _PIPELINE.format(name=f'"{name}"', provider=provider).encode(),
        folder / "schema.yaml": (samples / "cats.schema.yaml").read_bytes(),
        folder / "sample.jsonl": (samples / "cats.sample.jsonl").read_bytes(),
    }
    try:
        if existing := next(filter(Path.exists, contents), None):
            raise ConfigError(f"{existing} exists already. Choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            path.write_bytes(content)
    except OSError as error:
        raise ConfigError(f"cannot write to {folder}: {error.strerror}") from None
    return folder / "pipeline.yaml", folder / "sample.jsonl"
