"""The bytes of a model file, as docs/model-file.md lays them out."""

import hashlib
import json
import struct
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from glassfit import _core
from glassfit.saving.state import Decoder, Encoder

MAGIC = b"GLASSFIT"
FORMAT_VERSION = 1

_PREAMBLE = struct.Struct("<8sIQ")
_DIGEST_BYTES = hashlib.sha256().digest_size


def pack(value: Any, foreign: list[Any] | None = None) -> bytes:
    encoder = Encoder(foreign)
    root = encoder.encode(value, "the model")
    header = {
        "written_by": _core.__version__,
        "blocks": [len(block) for block in encoder.blocks],
        "root": root,
    }
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    parts = [_PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text)), text, *encoder.blocks]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def unpack(content: bytes, source: str, foreign: Sequence[Any] = ()) -> Any:
    """`source` names the bytes in errors."""
    if not content.startswith(MAGIC):
        raise ValueError(f"{source} is not a glassfit model file.")
    body = memoryview(content)[:-_DIGEST_BYTES]
    if len(body) < _PREAMBLE.size or hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError(f"{source} is damaged: it was cut short or changed after it was saved.")
    _, version, header_size = _PREAMBLE.unpack_from(body)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this glassfit reads version {FORMAT_VERSION}. "
            "Upgrade glassfit."
        )
    try:
        header = json.loads(bytes(body[_PREAMBLE.size : _PREAMBLE.size + header_size]))
        bounds = list(accumulate(header["blocks"], initial=_PREAMBLE.size + header_size))
        if bounds != sorted(bounds) or bounds[-1] != len(body):
            raise ValueError("its blocks do not fill it")
        return Decoder([body[start:end] for start, end in pairwise(bounds)], foreign).decode(header["root"])
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{source} is damaged: {error}") from error
