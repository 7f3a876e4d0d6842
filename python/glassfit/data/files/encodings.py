"""How a file's bytes are text."""

import codecs
import json
import re
from pathlib import Path

from glassfit.messages import joined, setting, warn

#: Those that spreadsheets save in, the most used first.
_CODE_PAGES = (
    *("cp1252", "cp1251", "cp1250", "gb18030", "cp932", "cp949", "cp950", "cp1254", "cp1253", "cp1255"),
    *("cp1256", "cp1257", "cp874", "koi8_r", "mac_roman", "cp850", "cp866"),
)
#: What other alphabets look like in cp1252.
_NOT_WESTERN = re.compile(
    rb"""
    [\x80-\x9f\xa1-\xff]{3} | [\xc2\xc3][\x80-\xbf]  # a run of accents; UTF-8
    | [\x81\x83\x86-\x90\x98\x9a\x9b\x9d-\x9f\xa4-\xa6\xa8\xac\xaf\xb6\xb8]  # rare signs
    | [\xd0\xdd\xde\xf0\xfd\xfe]  # Icelandic letters, which stand for Turkish ones
    | [\xa3\xa7\xaa\xb1\xb3\xb9\xba\xbc\xbe][a-z]{2}
    | [a-z][\x82\x84\x85\x93-\x95\xa2][a-z]  # a sign in a word
    | [a-z][\xa1\xbf-\xd6] | [\xc8\xcc\xd2\xec\xf2\xf9][a-z] | \xf5[^e]  # a letter out of place
    """,
    re.VERBOSE,
)


def encoding_of(start: bytes, path: Path) -> str:
    """Unicode or Western European. A table has too little prose to tell other code pages apart."""
    try:
        codecs.getincrementaldecoder(unicode := json.detect_encoding(start))().decode(start)
    except UnicodeError:
        pass
    else:
        return unicode
    words = b" ".join(
        dict.fromkeys(re.findall(rb"[A-Za-z]*[\x80-\xff][A-Za-z\x80-\xff]*", _foreign_part(start)))
    )
    if not _NOT_WESTERN.search(words):
        warn(f"{path} is not Unicode. It was read as Western European, with {_shown(words, 'cp1252')}.")
        return "cp1252"
    import charset_normalizer

    found = charset_normalizer.from_bytes(words, cp_isolation=list(_CODE_PAGES), threshold=1.0)
    readings = (f"{setting('encoding', m.encoding)} if it has {_shown(words, m.encoding)}" for m in found)
    raise ValueError(
        f"{path} is neither Unicode nor plainly Western European. Save it as CSV UTF-8, or pass "
        f"{joined(list(readings)[:5], 'or') or setting('encoding')}."
    )


def _foreign_part(start: bytes) -> bytes:
    first = len(start) - len(start.lstrip(bytes(range(128))))
    return start[max(first - 20, 0) : first + (1 << 20)]


def _shown(words: bytes, encoding: str) -> str:
    return repr(" ".join(words.decode(encoding, "replace").split()[:2])[:30])
