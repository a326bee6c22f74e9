"""The options that a model or a pickle of format 1 or 2 records, under today's names."""

from typing import Any


def upgraded_options(options: dict[str, Any]) -> dict[str, Any]:
    kept = {k: v for k, v in options.items() if k not in ("sentence_encoder", "chunk_tokens")}
    named = options.get("sentence_encoder")
    return kept | ({"encoder": named} if named and "encoder" in options else {})
