import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.large import rows


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(900, 3)), columns=["a", "b", "y"])


def fit(source, **options):
    return gf.fit_large(gf.LinearRegression(), source, "y", **options)


def test_a_folder_a_pattern_and_a_list_are_the_same_rows(frame, write):
    folder = write(frame)
    (folder / "_SUCCESS").touch()
    for source in (folder, f"{folder}/part-*", sorted(folder.glob("*.parquet"))):
        assert fit(source).n_training_rows_ == 900
    assert fit(folder, columns=["b"]).term_names_ == ["b"]


def test_partition_folders_are_columns_and_a_pandas_index_is_not(frame, tmp_path):
    frame.assign(site=np.tile(["north", "far west"], 450)).sample(frac=1, random_state=0).to_parquet(
        tmp_path, partition_cols=["site"]
    )
    assert fit(tmp_path).term_names_ == ["a", "b", "site[north]"]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_partitions_are_found_under_a_pattern_or_a_list_and_decoded(suffix, frame, tmp_path):
    for label, part in (
        ("far%20west", frame[:300]),
        ("a%2Fb", frame[300:600]),
        ("__HIVE_DEFAULT_PARTITION__", frame[600:]),
    ):
        (folder := tmp_path / f"my%20site={label}").mkdir()
        getattr(part, f"to_{suffix}")(folder / f"part.{suffix}", index=False)
    for source in (tmp_path, f"{tmp_path}/*/*", sorted(tmp_path.glob("*/*"))):
        model = gf.fit_large(gf.LinearRegression(missing="indicator"), source, "y")
        assert model.term_names_ == ["a", "b", "my site[far west]", "my site is missing"]


def test_no_file_is_read_twice(frame, write):
    folder = write(frame, "csv")
    (folder / "part-0.csv.bak").write_bytes((folder / "part-0.csv").read_bytes())
    (folder / "latest.csv").symlink_to(folder / "part-2.csv")
    for source in (folder, f"{folder}/*", [folder, folder / "part-1.csv"]):
        assert fit(source).n_training_rows_ == 900
    frame[:300].to_csv(folder / "part-0.csv.gz", index=False)
    with pytest.raises(ValueError, match="differ only in compression"):
        fit(folder)


@pytest.mark.parametrize("nothing", [None, np.nan])
def test_a_column_of_labels_may_be_empty_in_one_file(nothing, frame, write):
    folder = write(frame.assign(site=np.tile(["north", "west"], 450)))
    frame[:300].assign(site=nothing).to_parquet(folder / "part-0.parquet")
    model = gf.fit_large(gf.LinearRegression(missing="indicator"), folder, "y")
    assert model.term_names_ == ["a", "b", "site[west]", "site is missing"]


def test_the_caller_can_say_how_files_are_written(frame, tmp_path):
    frame.round(3).assign(b=1.125).to_csv(tmp_path / "d.csv", index=False, sep=";", decimal=",")
    model = fit(tmp_path, columns=["a"], reading={"decimal": "comma", "skip_lines": "2-11"})
    assert model.n_training_rows_ == 890
    with pytest.raises(ValueError, match="Did you mean 'decimal'"):
        fit(tmp_path, reading={"decimals": ","})


def test_a_missing_file_is_named(frame, write):
    folder = write(frame)
    with pytest.raises(ValueError, match=r"no file .*part-7\.parquet"):
        fit([folder / "part-0.parquet", folder / "part-7.parquet"])


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_truncated_file_is_named(suffix, frame, write):
    path = write(frame, suffix) / f"part-1.{suffix}"
    content = path.read_bytes()
    path.write_bytes(content[: content.rindex(b",")])
    with pytest.raises(ValueError, match=f"part-1.{suffix}"):
        fit(path.parent)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.rename(columns={"b": "c"}), "lacks 'b' and adds 'c'"),
        (lambda frame: frame.assign(b=["some", *map(str, frame["b"][1:])]), "column 'b' holds"),
        (lambda frame: frame.assign(y=frame["y"].mask(frame.index == 4)), r"y is missing .* row [56]"),
    ],
)
def test_a_file_that_differs_is_named(suffix, change, message, frame, write):
    folder = write(frame, suffix)
    getattr(change(frame), f"to_{suffix}")(folder / f"part-1.{suffix}", index=False)
    with pytest.raises(ValueError, match=f"part-1.{suffix}.*{message}"):
        fit(folder)


def test_classes_that_are_written_with_decimals_stay_numbers(frame, write):
    folder = write(frame.assign(y=(frame["y"] > 0) * 1.0), "csv")
    assert gf.fit_large(gf.LogisticRegression(), folder, "y").classes_.tolist() == [0, 1]


def test_columns_are_matched_by_name(frame, write):
    folder = write(frame)
    expected = fit(folder).coef_
    frame[300:600][["y", "b", "a"]].to_parquet(folder / "part-1.parquet")
    np.testing.assert_array_equal(fit(folder).coef_, expected)


def test_identifiers_are_left_out_without_keeping_them_all(frame, write, monkeypatch):
    monkeypatch.setattr(rows, "MOST_LABELS", 100)
    with pytest.warns(gf.DataWarning, match="row identifiers"):
        assert fit(write(frame.assign(id=[f"R{i}" for i in range(900)]))).term_names_ == ["a", "b"]
    with pytest.raises(ValueError, match="'id' has more than 100 labels"):
        fit(write(frame.assign(id=[f"R{i // 2}" for i in range(900)])))


def test_mistakes_say_what_to_do(frame, write):
    folder = write(frame.assign(a=frame["a"].mask(frame.index % 300 == 0)))
    with pytest.raises(ValueError, match=r"'a' \(3 rows\).*missing='indicator'"):
        fit(folder)
    with pytest.raises(ValueError, match="Did you mean 'y'"):
        gf.fit_large(gf.Ridge(), folder, "Y")
    with pytest.raises(TypeError, match="For a table in memory, call fit"):
        fit(frame)
    for model in (gf.DecisionTreeRegressor(), gf.MLPRegressor(), gf.StepwiseSelector(gf.Ridge())):
        with pytest.raises(ValueError, match=f"cannot fit {type(model).__name__}"):
            gf.fit_large(model, folder, "y")
    with pytest.raises(ValueError, match="no rows"):
        fit(write(frame[:0]))


@pytest.mark.parametrize("column", ["faults", "copies", "hours"])
@pytest.mark.parametrize("value", [np.nan, -1.0])
def test_a_bad_target_weight_or_exposure_is_named(column, value, frame, write):
    frame = frame.assign(faults=2.0, copies=1.0, hours=3.0)
    frame.loc[700, column] = value
    with pytest.raises(ValueError, match=f"part-2.parquet: .*'{column}'.* row 101"):
        gf.fit_large(gf.PoissonRegression(), write(frame), "faults", sample_weight="copies", exposure="hours")
