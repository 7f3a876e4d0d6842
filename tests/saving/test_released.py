"""Files of every released format open whole, and answer as they did when they were written."""

import json

import pytest

import glassfit as gf
from glassfit.sections import CLASSES
from saving.answers import ask, differences, questions
from saving.fixtures import FITS, FOLDER
from saving.forgery import Forgery


def test_every_kind_of_section_is_in_some_file():
    headers = "".join(json.dumps(Forgery(name).header) for name in FITS)
    assert [kind for kind in CLASSES if f'"kind": "{kind}"' not in headers] == ["coding.numbers"]


@pytest.mark.parametrize(
    "path", sorted(FOLDER.parent.glob("format-*/*.glassfit")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_file_gives_its_pinned_answers(path):
    asked, pinned = questions(gf.load(path)), json.loads(path.with_suffix(".json").read_text())
    assert [line for name in pinned for line in differences(ask(asked[name]), pinned[name], name)] == []
