"""Labels in Python's containers count, and unread data cost nothing."""

import datetime
import decimal
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

pytestmark = pytest.mark.once

LINE = """
data { column real x; column real y; } priors { b ~ normal(0, 1); }
likelihood { y ~ normal(b * x, 1); }
"""
MATRIX = """
data {{ column matrix X {}; column real y; }} priors {{ b[cols(X)] ~ normal(0, 1); }}
likelihood {{ y ~ normal(X * b, 1); }}
"""
STAN_MATRIX = """
data { int N; matrix[N, 2] X; vector[N] y; } parameters { vector[2] b; }
model { b ~ normal(0, 1); y ~ normal(X * b, 1); }
"""
GROUPS = """
data { factor g; column real y; } priors { a[g] ~ normal(0, 1); }
likelihood { y ~ normal(a[g], 1); }
"""
TABLE = pd.DataFrame(
    {"x": [0.5, -1, 2, 0.1], "z": [3, 1, -2, 0], "y": [1.0, -2, 3, 0.4]}, index=list("pqrs")
)


def slope(package, model, data):
    """The gradient at zero. For these regressions it is X'y."""
    opened = package.Model(model, data)
    return opened.log_density_gradient(np.zeros(opened.dimension))[1]


@pytest.mark.parametrize("index", [list("pqrs"), range(4), pd.date_range("2024", periods=4)])
def test_series_pair_by_their_index(package, index):
    table = TABLE.set_axis(index)
    for order in itertools.permutations(range(4)):
        shuffled = table.iloc[list(order)]
        assert slope(package, LINE, {"x": shuffled.x, "y": table.y}) == pytest.approx(8.54)
        coordinates = {"x": xr.DataArray(shuffled.x, dims="row"), "y": xr.DataArray(table.y)}
        assert slope(package, LINE, coordinates) == pytest.approx(8.54)


def test_labels_count_across_a_list_of_data(package):
    program = """data { int N; vector[N] x; vector[N] y; } parameters { real b; }
                 model { y ~ normal(b * x, 1); }"""
    backwards = {"y": TABLE.y[::-1]}
    for other in TABLE[["x"]], {"x": TABLE.x}:
        assert slope(package, program, [other, backwards]) == pytest.approx(8.54)
        assert slope(package, program, [backwards, other]) == pytest.approx(8.54)


def test_a_lag_and_unrelated_labels_pair_by_position(package):
    assert slope(package, LINE, {"x": TABLE.y[:-1], "y": TABLE.y[1:]}) == pytest.approx(-6.8)
    fresh = pd.Series(TABLE.x.to_numpy())
    assert slope(package, LINE, {"x": fresh, "y": TABLE.y}) == pytest.approx(8.54)


def test_ambiguous_labels_are_refused(package):
    with pytest.raises(package.Error, match="share only some"):
        package.Model(LINE, {"x": TABLE.x.drop("q"), "y": TABLE.y.drop("r")})
    twice = TABLE.set_axis(list("ppqq"))
    with pytest.raises(package.Error, match="repeated labels"):
        package.Model(LINE, {"x": twice.x[::-1], "y": twice.y})
    three = LINE.replace("real y;", "real y; column real z;").replace("b * x", "b * x + z")
    with pytest.raises(package.Error, match="'z' has no labels"):
        package.Model(three, {"x": TABLE.x[::-1], "y": TABLE.y, "z": TABLE.z.to_numpy()})
    apart = {k: xr.DataArray(TABLE[k].to_numpy(), {"t": np.arange(4) + ord(k)}) for k in "xy"}
    with pytest.raises(package.Error, match="different coordinates for 't'"):
        package.Model(LINE, apart)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table, xr.DataArray])
def test_a_matrix_takes_its_columns_by_name(package, kind):
    def matrix(*names):
        return kind(TABLE[list(names)].reset_index(drop=True))

    data = {"X": matrix("z", "y", "x"), "y": TABLE.y.to_numpy()}
    assert slope(package, MATRIX.format('from "x", "Z"'), data) == pytest.approx([8.54, -5])
    with pytest.raises(package.Error, match="'X' has no column 'w'"):
        package.Model(MATRIX.format('from "x", "w"'), data)
    for model, sizes in (MATRIX.format('from "*"'), {}), (STAN_MATRIX, {"N": 4}):
        fit = package.fit(model, data | sizes | {"X": matrix("x", "z")}, seed=1)
        fit.save("m.fit", force=True)
        want = TABLE[["x", "z"]].to_numpy() @ fit["b"].mean(axis=(0, 1))
        for each in fit, package.open_fit("m.fit"):
            got = each.predict({"X": matrix("z", "x")} | sizes, expected=True)["y"].mean
            assert got == pytest.approx(want)


def test_a_value_for_each_level_follows_the_levels(package):
    model = """
    data { factor g in {"low", "mid", "high"}; column real y; vector[3] u; }
    priors { b ~ normal(0, 1); } likelihood { y ~ normal(b * u[g], 1); }
    """
    rows = pd.DataFrame({"g": ["high", "low", "mid", "low"], "y": TABLE.y.to_numpy()})
    u = pd.Series({"mid": 10.0, "high": 100.0, "low": 1.0})
    assert slope(package, model, [rows, {"u": u}]) == pytest.approx(128.4)
    stan = """
    data { array[4] int g; vector[4] y; vector[3] u; } parameters { real b; }
    model { y ~ normal(b * u[g], 1); }
    """
    coded = rows.assign(g=[3, 1, 2, 1], u=[100.0, 1, 10, 1])
    data = {"g": coded.g, "y": coded.y, "u": coded.groupby("g", sort=False).u.first()}
    assert slope(package, stan, data) == pytest.approx(128.4)


def test_a_saved_fit_holds_no_labels_of_rows(package, tmp_path):
    model = GROUPS.replace("column real y;", "vector[4] y;")
    people = TABLE.set_axis(["alice", "bob", "carol", "dan"])
    package.fit(model, {"g": list("aabb"), "y": people.y}, seed=1, out="m.fit")
    assert all(b"carol" not in each.read_bytes() for each in tmp_path.glob("m.fit/data/*"))


def levels(package, column, table=pa.table):
    return package.fit(GROUPS, table({"g": column, "y": TABLE.y.tolist()}), seed=1).labels("a")[0]


def test_an_ordered_arrow_category_keeps_its_order(package):
    order = ["low", "mid", "high"]
    column = pa.DictionaryArray.from_arrays([2, 0, 1, 0], order, ordered=True)
    assert levels(package, column) == order
    assert levels(package, pd.arrays.ArrowExtensionArray(column), pd.DataFrame) == order
    assert levels(package, column, dict) == order


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_float32_label_is_spelt_as_it_prints(package, table):
    doses = np.array([0.1, 0.3, 0.1, 2], np.float32)
    assert levels(package, doses, table) == ["0.1", "0.3", "2"]
    fit = package.fit(GROUPS, {"g": [0.1, 0.3, 0.1, 2], "y": TABLE.y}, seed=1)
    got = fit.predict(table({"g": doses}), expected=True)["y"].mean
    assert got == pytest.approx(fit["a"].mean(axis=(0, 1))[[0, 1, 0, 2]])
    assert slope(package, LINE, table({"x": doses[:1], "y": [1.0]})) == float(doses[0])


def test_float32_categories_are_spelt_as_they_print(package):
    doses = np.array([0.1, 0.3, 0.1, 2], np.float32)
    for ordered in False, True:
        column = pd.Categorical(doses, ordered=ordered)
        assert levels(package, column, dict) == ["0.1", "0.3", "2"]
        assert levels(package, pa.array(column)) == ["0.1", "0.3", "2"]


class Stream:
    """Offers nothing but the interface, and only once."""

    def __init__(self, table):
        self.reader = table.to_reader(max_chunksize=3)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


DAYS = [datetime.date(2024, 3, 28) + datetime.timedelta(k) for k in range(9)]
WORDS = ["Süd", "a label longer than twelve bytes", "b"] * 3
EVENINGS = [datetime.datetime(*day.timetuple()[:3], 23, 30) for day in DAYS]


@pytest.mark.parametrize(
    ("declaration", "values", "types"),
    [
        ("column real x", [1, 0, 7, None, 2, 9, 4, 4, 8], "int8 uint16 int32 uint64 float32"),
        ("column real x", [True, False, None, True, True, False, True, False, True], "bool_"),
        ("column real x", [decimal.Decimal(k - 4) / 4 for k in range(9)], [pa.decimal128(5, 2)]),
        ("factor x", [*WORDS[:4], None, *WORDS[5:]], "string large_string string_view"),
        ("factor x", WORDS, [pa.dictionary(pa.int8(), pa.string())]),
        ("column date x", [*DAYS[:5], None, *DAYS[6:]], "date32 date64"),
        ("column date x", EVENINGS, [pa.timestamp("ns"), pa.timestamp("s", "Europe/London")]),
        ("column date x", EVENINGS, [pa.timestamp("ms", "+05:30"), pa.timestamp("us", "UTC")]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(dropped|left out|blank)")
def test_any_arrow_stream_is_read_as_its_values_are(package, declaration, values, types):
    model = LINE.replace("column real x", declaration).replace("b * x", "b * to_vector(x)")
    model = GROUPS.replace("g", "x") if "factor" in declaration else model
    for kind in [getattr(pa, name)() for name in types.split()] if type(types) is str else types:
        table = pa.table({"y": np.sqrt(np.arange(9)), "x": pa.array(values, kind)}).slice(1)
        found = [
            package.Model(model, data, drop_missing=True)
            for data in (Stream(table), table.to_pydict())
        ]
        at = np.ones(found[0].dimension)
        assert found[0].log_density_gradient(at)[0] == found[1].log_density_gradient(at)[0]


def test_a_failing_stream_is_an_error(package):
    def batches():
        yield pa.record_batch({"x": [1.0], "y": [1.0]})
        raise OSError("the disk went away")

    schema = pa.schema({"x": pa.float64(), "y": pa.float64()})
    with pytest.raises(ValueError, match="the disk went away"):
        package.Model(LINE, pa.RecordBatchReader.from_batches(schema, batches()))


def test_unread_data_are_no_cause_of_failure(package):
    odd = {"blob": [b"\xff"] * 4, "nul": ["a\0"] * 4, "lists": [[1], [], [2, 3], []]}
    for table in dict, pd.DataFrame, pl.DataFrame, pa.table:
        data = table(odd | TABLE.to_dict("list"))
        assert slope(package, LINE, data) == pytest.approx(8.54)
        assert package.fit(LINE, data, seed=1).predict(data)["y"].mean.shape == (4,)
    assert slope(package, LINE, {"x": TABLE.x, "y": TABLE.y, "f": print, "z": TABLE.z[1:]}) != 0
    with pytest.raises(package.Error, match="'xx'"):
        package.Model(LINE, TABLE.rename(columns={"x": "xx"}))


def test_unread_columns_are_not_converted(package):
    rows = 100_000
    wide = pd.DataFrame(np.ones((rows, 42), np.int8)).rename(columns={0: "x", 1: "y"})
    package.Model(LINE, wide[:5])
    tracemalloc.start()
    package.Model(LINE, wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 8 * rows


def test_a_carried_column_is_kept(package, tmp_path):
    data = TABLE.assign(note="kept", other="lost")
    package.fit(LINE, data, seed=1, carry="note", out="m.fit")
    (copy,) = (each.read_bytes() for each in tmp_path.glob("m.fit/data/*"))
    assert b"kept" in copy and b"lost" not in copy and b"other" not in copy


@pytest.mark.parametrize("marks", ["-99", -99, ("?", -99)])
@pytest.mark.filterwarnings("ignore:.*blank")
def test_a_mark_for_blanks_need_not_be_a_list(package, marks):
    opened = package.Model(LINE, {"x": [1, 2], "y": [3, -99]}, missing=marks)
    assert opened.log_density_gradient([0])[1] == 3


def test_chunks_must_agree_on_the_order_of_a_dictionary(package):
    def table(*dictionaries):
        chunks = [pa.DictionaryArray.from_arrays([1], each, ordered=True) for each in dictionaries]
        return pa.table({"g": pa.chunked_array(chunks), "y": [1.0, 2.0]})

    ends, whole = ["low", "high"], ["low", "middle", "high"]
    assert slope(package, GROUPS, table(whole, ends)) == pytest.approx([0, 1, 2])
    with pytest.raises(ValueError, match="disagree on its order"):
        package.Model(GROUPS, table(ends, whole))


def test_a_list_of_series_pairs_by_their_index(package):
    model = """
    data { array[2] vector[4] v; } parameters { real b; } model { v[2] ~ normal(b * v[1], 1); }
    """
    assert slope(package, model, {"v": [TABLE.x, TABLE.y[::-1]]}) == pytest.approx(8.54)
