"""Tables as people really save them."""

import io

import numpy as np
import pandas as pd
import pytest
import torch

import pinnkit as pk

BOX = pk.Box(t=(0, 3))


def readings(table, fields=("u",), **options):
    problem = pk.Problem(BOX, fields, [pk.Observations(table, **options)])
    return [constraint.readings for constraint in problem.observations]


def csv(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    "table",
    [
        {"t": [0, 1, 2], "u": [5, 6, -7]},
        {"t": np.arange(3)[:, None], "u": torch.tensor([[5.0], [6], [-7]])},
        {"t": range(3), "u": pd.Series([5, 6, -7], index=[9, 4, 1])},
        {"t": ["0", " 1 ", "2e0"], "u": ["+5", "6.0", "\u22127"]},
        csv("\ufeff T , U\r\n0,5\r\n1,6\r\n2,-7\r\n"),
        csv("t,u,\n0,5,\n1,6,\n2,-7,\n"),
        csv("t,u\n0,5\n1,6\n2,-7\n", index_col="t"),
    ],
)
def test_the_same_readings_in_any_form(table):
    (column,) = readings(table)
    assert (column.coordinates[:, 0].tolist(), column.values.tolist(), column.skipped) == (
        [0, 1, 2],
        [5, 6, -7],
        0,
    )


@pytest.mark.parametrize("options", [{}, {"dtype": str}, {"dtype_backend": "numpy_nullable"}, {"na_filter": False}])
def test_missing_cells_are_skipped_and_counted_by_column(options):
    u, v = readings(csv("t,u,v\n0,5,\n1, ,2\n,7,3\n3,8,4\n", **options), ["u", "v"])
    assert (u.values.tolist(), u.skipped, v.values.tolist(), v.skipped) == ([5, 8], 2, [2, 4], 2)


def test_t_and_capital_t_are_kept_apart():
    (column,) = readings({"T ": [300, 301], " t": [0, 1]}, ["T"])
    assert (column.label, column.values.tolist()) == ("T", [300, 301])


def test_columns_map_to_names_expressions_and_sigmas():
    table = {"Time (s)": [0, 1], "speed": [1, 2], "energy": [3, 4], "±": [0.1, 0.2], "note": ["a", "b"]}
    columns = {"time (s)": "t", "speed": "u_t", "energy": lambda u, u_t: u**2 + u_t**2, "note": None}
    speed, energy = readings(table, columns=columns, sigma={"u_t": "±", "energy": 0.5})
    assert (speed.label, speed.sigma.tolist(), energy.label, energy.sigma.tolist()) == (
        "u_t",
        [0.1, 0.2],
        "energy",
        [0.5, 0.5],
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"t": [0, 1], "u": [1, "1,5"]}, {}, "'u' has the text '1,5' in row 1"),
        ({"t": [0, 1], "u": [1, "1_5"]}, {}, "'u' has the text '1_5' in row 1"),
        ({"t": [0, 1], "u": [1, np.inf]}, {}, "infinite in row 1"),
        ({"t": [0, 1], "temp": [1, 2]}, {}, "Unknown column 'temp'"),
        ({"t": [0, 9], "u": [1, 2]}, {}, "1 readings lie outside.*row 1"),
        ({"t": [0, 1], "u": [1, 2, 3]}, {}, "differ in length"),
        ({"u": [1, 2]}, {}, "depends on t"),
        ({"t": [0, 1]}, {}, "no column of readings"),
        ({"t": [0], "T": [1], "u": [1]}, {}, "Two of the columns"),
        ({"t": [0], "U": [1], "u": [1]}, {}, "Two of the columns"),
        ({"t": pd.to_datetime(["2020-01-01"]), "u": [1]}, {}, "datetime"),
        ({"t": [0], "u": [1]}, {"sigma": 0}, "must be positive"),
        ({"t": [0, 1], "u": [1, 2]}, {"sigma": [1, 2, 3]}, "one per row"),
        ({"t": [0], "u": [1]}, {"columns": {"time": "x"}}, "has only"),
        (csv("t;u\n0;1\n"), {}, "Unknown column 't;u'"),
        (csv("t,u\n0.5,1,5\n1.5,2,5\n"), {}, "index"),
        ("data.csv", {}, "pandas.read_csv"),
    ],
)
def test_a_bad_table_names_the_cause(table, options, message):
    with pytest.raises(pk.ProblemError, match=message):
        readings(table, **options)


def test_two_sensors_of_one_field_share_its_sigma_and_keep_their_names():
    columns = readings({"t": [0], "a": [1], "b": [2]}, columns={"a": "u", "b": "u"}, sigma={"u": 0.1})
    assert [(column.label, column.sigma[0]) for column in columns] == [("a", 0.1), ("b", 0.1)]
