"""A parameter or attribute is described once, by the class that declares it, and shown by every subclass."""

import inspect
import re

_SECTIONS = ("Parameters", "Attributes")
_HEADING = re.compile(rf"^({'|'.join(_SECTIONS)})\n-+\n", re.MULTILINE)
#: ``names : type``, and the indented lines below it.
_ENTRY = re.compile(r"^(\w+(?:, \w+)*)((?: : .*)?(?:\n    .*)*)$", re.MULTILINE)

#: For each class, what its own docstring says: by section, each name's entry.
_entries: dict[type, dict[str, dict[str, str]]] = {}


def complete_docstring(cls: type) -> str:
    """Its own text, and the numpy-style entries of it and of its bases. The nearest entry of a name wins."""
    introduction, *parts = _HEADING.split(inspect.cleandoc(cls.__doc__ or ""))
    _entries[cls] = {
        section: {name: rest for names, rest in _ENTRY.findall(text) for name in names.split(", ")}
        for section, text in zip(parts[::2], parts[1::2], strict=True)
    }
    paragraphs = [introduction.strip()]
    for section in _SECTIONS:
        nearest: dict[str, str] = {}
        for base in cls.__mro__:
            for name, rest in _entries.get(base, {}).get(section, {}).items():
                nearest.setdefault(name, rest)
        sharing: dict[str, list[str]] = {}
        for name, rest in nearest.items():
            sharing.setdefault(rest, []).append(name)
        if sharing:
            lines = (", ".join(names) + rest for rest, names in sharing.items())
            paragraphs.append("\n".join([section, "-" * len(section), *lines]))
    return "\n\n".join(paragraphs)
