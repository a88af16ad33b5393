"""The check for the optional `local` extra."""

from importlib.util import find_spec

from streamproc.errors import ConfigError

_MODULES = ("gguf", "huggingface_hub", "numpy", "xllamacpp")


def require_extra() -> None:
    if missing := [module for module in _MODULES if find_spec(module) is None]:
        raise ConfigError(
            f"A local model needs the `local` extra, which is not installed (missing: {', '.join(missing)}). "
            "Run `pip install '.[local]'` in a checkout, or add it to what you installed from: "
            "`pip install 'PATH.whl[local]'` or `pip install 'streamproc[local] @ git+URL'`."
        )
