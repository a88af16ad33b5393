"""Names of models on the Hugging Face hub, and which GGUF file a name means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from streamproc.errors import ConfigError

_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf)|:(?P<quantisation>\w+))?", re.ASCII)
_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")

# Q4_K_M is the usual balance of size and quality. After it come the better ones, smallest first.
_PREFERRED_QUANTISATIONS = ("Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0", "Q4_K_S", "Q4_0", "F16", "BF16")


@dataclass(frozen=True)
class HubName:
    repository: str
    file: str | None = None
    quantisation: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = _NAME.fullmatch(text)
        if match is None or match["repository"].endswith(".gguf"):  # `models/cat.gguf` is a mistyped path.
            return None
        return cls(**match.groupdict())

    def __str__(self) -> str:
        if self.file:
            return f"{self.repository}/{self.file}"
        return f"{self.repository}:{self.quantisation}" if self.quantisation else self.repository

    def choose_gguf(self, files: Sequence[str]) -> list[str]:
        """The parts, in order, of the GGUF model meant. Empty if there is none and the name asks for none."""
        models = _parts_by_model(files)
        if self.file:
            matches = [model for model, parts in models.items() if self.file in parts]
        elif self.quantisation:
            matches = _with_quantisation(list(models), self.quantisation)
        elif not models:
            return []
        else:
            preferred = (_with_quantisation(list(models), each) for each in _PREFERRED_QUANTISATIONS)
            matches = next(filter(None, preferred), list(models))
        if len(matches) == 1:
            return models[matches[0]]
        if not models:
            raise ConfigError(f"{self.repository} has no GGUF files. Name the repository alone, or a GGUF repository.")
        raise ConfigError(
            f"{self} matches {len(matches) or 'no'} GGUF files. Choose one as {self.repository}/FILE, from: "
            + ", ".join(parts[0] for parts in models.values())
        )


def _parts_by_model(files: Sequence[str]) -> dict[str, list[str]]:
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file.lower():  # An mmproj file is a vision add-on.
            models.setdefault(_PART.sub(r"-of-\1", file), []).append(file)
    return models


def _with_quantisation(models: Sequence[str], quantisation: str) -> list[str]:
    # Whole words only: F16 is not BF16, and Q6_K is not Q6_K_L.
    return [model for model in models if re.search(rf"(?<![a-z0-9]){quantisation}(?!\w)", model, re.IGNORECASE)]
