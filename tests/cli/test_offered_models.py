"""A fresh process offers every model, although exports are imported only at first use."""

import subprocess
import sys

import glassfit as gf
from glassfit.base.registry import entries


def test_a_fresh_process_knows_every_model():
    for name in gf.__all__:
        getattr(gf, name)
    code = "from glassfit.base.registry import entries; print([*entries('fit'), *entries('compare')])"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert shown.strip() == str([*entries("fit"), *entries("compare")])
    assert "'optimal-tree'" in shown
