"""How a file's bytes are text."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path

from glassfit.messages import joined, setting, warn

#: What other alphabets look like in cp1252: a run of accents, a rare one, or one out of place in its word.
_NOT_WESTERN = (
    rb"[\x80-\x9f\xa1-\xff]{3}|[\xc2\xc3][\x80-\xbf]|[\x81\x83\x86-\x90\x98\x9a\x9b\x9d-\x9f\xa4-\xa6\xa8\xac"
    rb"\xaf\xb6\xb8\xd0\xdd\xde\xf0\xfd\xfe]|[\xa3\xa7\xaa\xb1\xb3\xb9\xba\xbc\xbe][a-z]{2}|\xf5[^e]"
    rb"|[a-z](?:[\x82\x84\x85\x93-\x95\xa2][a-z]|[\xa1\xbf-\xd6])|[\xc8\xcc\xd2\xec\xf2\xf9][a-z]"
    rb"|\xf1(?![aeiou\xe1\xe9\xed\xf3\xfa])|\xe7[b-df-hj-np-tv-z]|\x9c[^iu]|e\xf2|z\xea|i\xe6(?!\S)"
    rb"|\xf8\S*[\xe1\xe8\xed]|[\xe1\xed]\S*\xf8|(?<!\S)[\xc1-\xc3\xc6\xcc\xe2\xe6\xec](?!\S)"
)
_WINDOWS = [*(f"cp{number}" for number in (*range(1250, 1258), 932, 949, 950)), "gb18030"]


def encoding_of(start: bytes, path: Path, usual: str | None = None) -> str:
    """Unicode, or else the `usual` encoding of this source, or else Western European.

    Tables have too little prose for a detector, which only makes offers.
    """
    with suppress(UnicodeError):
        codecs.getincrementaldecoder(unicode := json.detect_encoding(start))().decode(start)
        return unicode
    if usual and not codecs.lookup(usual).name.startswith("utf"):
        return usual
    words = b" ".join(dict.fromkeys(re.findall(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*", start)))
    if not re.search(_NOT_WESTERN, words):
        warn(f"{path} is not Unicode. It was read as Western European, with {words[:30].decode('cp1252')!r}.")
        return "cp1252"
    import charset_normalizer

    found = list(charset_normalizer.from_bytes(words, cp_isolation=_WINDOWS, threshold=1.0))[:5]
    offers = joined((f"{setting('encoding', m.encoding)} if it has {str(m)[:20]!r}" for m in found), "or")
    raise ValueError(
        f"{path} is neither Unicode nor plainly Western European. Save it as CSV UTF-8, or pass "
        f"{offers or setting('encoding')}."
    )
