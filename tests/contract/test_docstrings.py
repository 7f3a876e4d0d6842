"""The reference is built from docstrings, so each must describe all that its class has."""

import inspect
import re

from sklearn.base import BaseEstimator

from catalogue import each


def described(cls, section):
    """The names whose entry has a type and a description."""
    text = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", cls.__doc__, re.M | re.S)[1]
    return sorted(
        name for names in re.findall(r"^(\S.*?) : .*\n    \S", text, re.M) for name in names.split(", ")
    )


@each()
def test_every_parameter_attribute_and_method_is_described(cls):
    assert described(cls, "Parameters") == sorted(inspect.signature(cls).parameters)
    own = {name for name in {*cls.__dataclass_fields__, *dir(cls)} - {*dir(BaseEstimator)} if name[0] != "_"}
    assert described(cls, "Attributes") == sorted(name for name in own if name.endswith("_"))
    methods = [method for name in own if inspect.isfunction(method := getattr(cls, name, None))]
    assert [method.__name__ for method in methods if not inspect.getdoc(method)] == []
