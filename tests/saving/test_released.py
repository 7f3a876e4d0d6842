"""Files of every released format open whole, and answer as they did when they were written."""

import json

import pytest

import glassfit as gf
from glassfit.saving.state import SAVED_CLASSES
from saving.answers import ask, differences, questions
from saving.fixtures import FITS, FOLDER
from saving.forgery import Forgery


def test_every_model_has_a_file_in_the_current_format():
    assert sorted(path.stem for path in FOLDER.glob("*.glassfit")) == sorted(FITS)


def test_every_part_of_a_model_is_in_some_file():
    headers = "".join(json.dumps(Forgery(name).header) for name in FITS)
    parts = [name for name, cls in SAVED_CLASSES.items() if not hasattr(cls, "summary") and name != "Numbers"]
    assert [name for name in parts if f'"object": ["{name}"' not in headers] == []


@pytest.mark.parametrize(
    "path", sorted(FOLDER.parent.glob("format-*/*.glassfit")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_a_released_file_gives_its_pinned_answers(path):
    asked, pinned = questions(gf.load(path)), json.loads(path.with_suffix(".json").read_text())
    assert [line for name in pinned for line in differences(ask(asked[name]), pinned[name], name)] == []
