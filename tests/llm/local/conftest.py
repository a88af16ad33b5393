import json
from pathlib import Path

import httpx
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from streamproc.llm.local import obtain

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    """A small real model, converted afresh. Only the download may skip: a failed conversion must fail."""
    try:
        folder = snapshot_download(SMALL_MODEL, allow_patterns=["model.safetensors", "config.json", "tokenizer*.json"])
    except (OSError, httpx.HTTPError) as error:
        pytest.skip(f"{SMALL_MODEL} cannot be downloaded: {error}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("real-model")))
        path = obtain(folder)
    yield path
    path.unlink()  # pytest keeps its last temporary folders, and this file is large.


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "streamproc"


class ToyModel:
    """A one-layer Llama with random weights. Tests change its parts and then save it."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.config = {
            "model_type": "llama",
            "num_hidden_layers": 1,
            "hidden_size": 32,
            "intermediate_size": 48,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "vocab_size": 100,
            "max_position_embeddings": 128,
            "rms_norm_eps": 1e-5,
            "tie_word_embeddings": True,
        }
        self.tokenizer = {
            "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]},
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
            "added_tokens": [{"id": 3, "content": "<end>", "special": True}],
        }
        self.tokenizer_config = {"chat_template": "{{ messages[0].content }}", "eos_token": "<end>"}
        shapes = {
            "embed_tokens": (100, 32),
            "norm": (32,),
            "layers.0.input_layernorm": (32,),
            "layers.0.post_attention_layernorm": (32,),
            "layers.0.self_attn.q_proj": (32, 32),
            "layers.0.self_attn.k_proj": (16, 32),
            "layers.0.self_attn.v_proj": (16, 32),
            "layers.0.self_attn.o_proj": (32, 32),
            "layers.0.mlp.gate_proj": (48, 32),
            "layers.0.mlp.up_proj": (48, 32),
            "layers.0.mlp.down_proj": (32, 48),
        }
        random = np.random.default_rng(0)
        self.weights = {f"model.{name}.weight": random.uniform(-1, 1, shape) for name, shape in shapes.items()}

    def save(self, dtype="F32", shards=1) -> str:
        self.folder.mkdir(exist_ok=True)
        for name in ("config", "tokenizer", "tokenizer_config"):
            (self.folder / f"{name}.json").write_text(json.dumps(getattr(self, name)))
        for shard in range(shards):
            name = "model" if shards == 1 else f"model-{shard + 1:05}-of-{shards:05}"
            weights = dict(list(self.weights.items())[shard::shards])
            (self.folder / f"{name}.safetensors").write_bytes(_safetensors(weights, dtype))
        return str(self.folder)


def _safetensors(weights, dtype):
    header, data = {}, b""
    for name, values in weights.items():
        single = values.astype("<f4")
        stored = {"F16": single.astype("<f2"), "BF16": single.view("<u2")[..., 1::2]}.get(dtype, single).tobytes()
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + len(stored)]}
        data += stored
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


@pytest.fixture
def toy(tmp_path):
    return ToyModel(tmp_path / "toy")
