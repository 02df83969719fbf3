"""Which files a model's folder or hub repository has. They tell which library saved it."""

from pathlib import Path

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "adapter_model.safetensors")


def has_file(name: str, *files: str) -> bool:
    """Whether it has any of these. The network is not asked about a model whose weights are cached."""
    if Path(name).exists() or name.startswith((".", "/", "~")) or name in ("cnn", "bilstm"):
        return any((Path(name) / file).is_file() for file in files)
    from huggingface_hub import file_exists, try_to_load_from_cache

    try:
        cached = {file for file in (*files, *_WEIGHTS) if isinstance(try_to_load_from_cache(name, file), str)}
        return not cached.isdisjoint(files) if cached else any(file_exists(name, file) for file in files)
    except Exception:  # loading the model will say what is wrong
        return False
