"""The migration from format 1, whose sections were named after classes and attributes.

Each section is first given its kind and keys. The functions marked `upgrades` then change it in place, in
the order of their declaration, after the sections inside it.
"""

from fnmatch import fnmatchcase

from glassfit.saving.format_1 import linear, predictors, roles, wrappers  # noqa: F401 - they declare upgrades
from glassfit.saving.format_1.names import UPGRADES, renamed
from glassfit.saving.values import Section


def upgrade(old: Section) -> Section:
    section = renamed(old)
    for patterns, change in UPGRADES:
        if any(fnmatchcase(section.kind, pattern) for pattern in patterns):
            change(section)
    return section
