"""The bytes of a model file, as docs/model-file.md lays them out."""

import hashlib
import json
import struct
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

from glassfit import _core
from glassfit.saving import format_1
from glassfit.saving.values import Decoder, Encoder, Section, map_sections

MAGIC = b"GLASSFIT"
#: The migration from each version to the next.
_MIGRATIONS = (format_1.upgrade,)
FORMAT_VERSION = len(_MIGRATIONS) + 1

_PREAMBLE = struct.Struct("<8sIQ")
_DIGEST_BYTES = hashlib.sha256().digest_size
#: The most memory that a value of the header takes, parsed and then decoded.
_BYTES_A_VALUE = 200


def pack(model: Any, foreign: list[Any] | None = None) -> bytes:
    encoder = Encoder(foreign)
    root = encoder.section(model)
    header = {
        "written_by": _core.__version__,
        "blocks": [len(block) for block in encoder.blocks],
        "root": root,
    }
    return seal(json.dumps(header, allow_nan=False, separators=(",", ":")).encode(), encoder.blocks)


def seal(header: bytes, blocks: Sequence[bytes], version: int = FORMAT_VERSION) -> bytes:
    parts = [_PREAMBLE.pack(MAGIC, version, len(header)), header, *blocks]
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return b"".join([*parts, digest.digest()])


def unpack(content: bytes, source: str, build: Callable[[Section], Any], foreign: Sequence[Any] = ()) -> Any:
    """`source` names the bytes in errors."""
    version, header, rest = unseal(content, source)
    writer = _core.__version__
    try:
        root, blocks, writer = _parse(header, rest)
        model = Decoder(blocks, foreign).decode(root)
        for change in (*_MIGRATIONS[version - 1 :], build):
            model = map_sections(change, model)
        return model
    # numpy, pandas and the splitters refuse odd arguments with errors of any type.
    except Exception as error:
        advice = f" It was written by glassfit {writer:.20}; if that is a later release, upgrade."
        problem = f"{source} is damaged: {str(error).rstrip('.')}."
        raise ValueError(problem if writer == _core.__version__ else problem + advice) from error


def unseal(content: bytes, source: str) -> tuple[int, bytes, memoryview]:
    """The version, the header, and the blocks end to end."""
    if not content.startswith(MAGIC):
        raise ValueError(f"{source} is not a glassfit model file.")
    body = memoryview(content)[:-_DIGEST_BYTES]
    if len(body) < _PREAMBLE.size or hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError(f"{source} is damaged: it was cut short or changed after it was saved.")
    _, version, header_size = _PREAMBLE.unpack_from(body)
    if not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and glassfit {_core.__version__} reads versions 1 to "
            f"{FORMAT_VERSION}. Upgrade glassfit to open it."
        )
    if (header_end := _PREAMBLE.size + header_size) > len(body):
        raise ValueError(f"{source} is damaged: its header is longer than the file.")
    header = content[_PREAMBLE.size : header_end]
    n_values = sum(map(header.count, (b",", b":", b"[")))
    _core.ensure_memory(_BYTES_A_VALUE * n_values, f"the header of {source} ({n_values:,} values)")
    return version, header, body[header_end:]


def _parse(header: bytes, rest: memoryview) -> tuple[Any, list[memoryview], str]:
    match json.loads(header.decode("ascii")):
        case {"root": root, "blocks": list(lengths), "written_by": str(writer)} if all(
            type(n) is int and n >= 0 for n in lengths
        ):
            if sum(lengths) != len(rest):
                raise ValueError("its blocks do not fill it")
            ends = accumulate(lengths, initial=0)
            return root, [rest[start:end] for start, end in pairwise(ends)], writer
    raise ValueError("its header lacks the model, its writer or the lengths of the blocks")
