"""Whisper's byte-level BPE tokenizer, read from a checkpoint's `tokenizer.json`.

It uses tiktoken because transformers, which LiveKit's turn-detector plugin needs, does not install
beside tokenizers 1.x.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from tiktoken import Encoding

_GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# The vocabulary writes a visible Latin-1 byte as itself, and the others in order from U+0100.
_INVISIBLE_BYTES = [byte for byte in range(256) if byte == 0x20 or not chr(byte).isprintable()]
_TO_LATIN1 = dict(enumerate(_INVISIBLE_BYTES, 0x100))


class Tokenizer:
    def __init__(self, path: Path) -> None:
        config = json.loads(path.read_bytes())
        self._special_ids = {token["id"] for token in config["added_tokens"]}
        ranks = {
            token.translate(_TO_LATIN1).encode("latin-1"): token_id
            for token, token_id in config["model"]["vocab"].items()
            if token_id not in self._special_ids
        }
        self._encoding = Encoding(
            "whisper", pat_str=_GPT2_PATTERN, mergeable_ranks=ranks, special_tokens={}
        )

    def encode(self, text: str) -> list[int]:
        return self._encoding.encode_ordinary(text)

    def decode(self, token_ids: Sequence[int]) -> str:
        """Omit special tokens, and replace incomplete UTF-8 sequences with U+FFFD."""
        return self._encoding.decode([i for i in token_ids if i not in self._special_ids])
