"""Rows that sum up others are refused with their lines, and cases that only look like them are not."""

import numpy as np
import pandas as pd
import pytest

from glassfit.data.files import delimited


@pytest.fixture(params=[200, 1 << 20], ids=["batches", "whole"])
def sales(request, rng, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", request.param)
    return pd.DataFrame(
        {
            "site": np.repeat(["a", "b", "c"], 10),
            "x": rng.normal(size=30).round(2),
            "y": rng.integers(9, 99, 30),
        }
    )


def summary(rows, label, how="sum"):
    return pd.DataFrame([{"site": label, **rows[["x", "y"]].agg(how)}])


def by_site(sales, make):
    return [part for site, rows in sales.groupby("site") for part in make(site, rows)]


LAYOUTS = {
    "last": (lambda d: [d, summary(d, "Grand Total")], "32"),
    "first": (lambda d: [summary(d, "All sites"), d], "2"),
    "unlabelled": (lambda d: [d, summary(d, "")], "32"),
    "in any language": (lambda d: [d, summary(d, "Yhteensä")], "32"),
    "mean": (lambda d: [d, summary(d, "Average", "mean")], "32"),
    "several": (lambda d: [d, summary(d, "Sum"), summary(d, "Mean", "mean")], "32,33"),
    "subtotals": (lambda d: by_site(d, lambda s, r: [r, summary(r, "Total")]), "12,23,34"),
    "subtotals above": (lambda d: by_site(d, lambda s, r: [summary(r, f"Total {s}"), r]), "2,13,24"),
    "first, by another name": (lambda d: [summary(d, "World"), d], "2"),
    "unlabelled subtotals": (lambda d: by_site(d, lambda s, r: [r, summary(r, "")]), "12,23,34"),
    "subtotals under the group's label": (lambda d: by_site(d, lambda s, r: [summary(r, s), r]), "2,13,24"),
    "two levels": (
        lambda d: [*by_site(d, lambda s, r: [r, summary(r, f"{s} Total")]), summary(d, "Total")],
        "12,23,34,35",
    ),
}


@pytest.mark.parametrize(("layout", "lines"), LAYOUTS.values(), ids=LAYOUTS)
def test_summaries_are_named_by_their_lines(read, sales, layout, lines):
    text = pd.concat(layout(sales)).to_csv(index=False)
    with pytest.raises(ValueError, match=f"skip_lines='{lines}'"):
        read(text)
    assert read(text, skip_lines=lines).to_dict("list") == sales.to_dict("list")


@pytest.mark.parametrize(
    "labels", [["Total", "Partial"], ["Good", "Average", "Poor"], ["All", "Some", "Few"]]
)
def test_cases_with_such_labels_are_cases(read, sales, rng, labels):
    for _ in range(5):
        cases = sales.assign(
            site=rng.permutation(np.resize(labels, 30)), year=2024, flag=rng.random(30) < 0.1
        )
        assert len(read(cases.astype({"flag": int}).to_csv(index=False))) == 30


def test_a_total_is_found_beside_cases_with_such_labels(read, sales):
    sales = sales.replace({"b": "All Saints"})
    with pytest.raises(ValueError, match="skip_lines='32'"):
        read(pd.concat([sales, summary(sales, "Total")]).to_csv(index=False))


@pytest.mark.parametrize("cells", [[0.1, 0.2, 0.3], [5, 5], [0, 1, 0, 1, 2], [1, 2, 4, 8, 15]])
def test_a_small_sum_is_chance(column, cells):
    assert column(*cells) == cells


def test_the_means_of_groups_are_no_cases(read, rng):
    sales = pd.DataFrame({"site": np.repeat(["a", "b", "c"], 10), "x": rng.normal(size=30), "y": 1})
    text = pd.concat(by_site(sales, lambda s, r: [r, summary(r, "Average", "mean")])).to_csv(index=False)
    with pytest.raises(ValueError, match="skip_lines='12,23,34'"):
        read(text)
