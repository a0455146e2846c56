"""What is doubtful gets a warning that names the column and the option. What is not gets none."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

from svmcore.io import read_csv

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"age": rng.integers(20, 80, 90), "dose": rng.uniform(0.1, 3, 90).round(2)})
FRAME["outcome"] = (FRAME["age"] > 50) * 1
NAMED = FRAME.assign(name=[f"p{n}" for n in range(90)])[["name", "age", "dose", "outcome"]]
CLEAN = FRAME.to_csv(index=False)


def heard(text, /, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        data = read_csv(io.BytesIO(text.encode()), **options)
        data.train(task="svc" if data.y.dtype.kind != "f" else "svr")
    return data, " ".join(str(warning.message) for warning in caught)


def with_column(name, values):
    return pd.concat([pd.DataFrame({name: list(values)}), FRAME], axis=1).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "values", "option", "cure"),
    [
        ("id", range(90), "ignore", None),
        ("Unnamed: 0", np.arange(90) * 3, "ignore", None),
        ("customerID", rng.permutation(10**6)[:90], "ignore", None),
        ("patient_id", np.arange(90) // 3, "ignore", None),
        ("case", rng.permutation(90) + 1, "ignore", None),
        ("name", NAMED["name"], "ignore", None),
        ("zip", ["01067", "80331", "10115"] * 30, "text", None),
        ("mass", (FRAME["age"] // 2).map("{}kg".format), "text", None),
        ("price", (FRAME["age"] // 2).map("EUR {}".format), "text", None),
        ("price", (FRAME["age"] // 2).map("\u20b9{}".format), "text", None),
        ("size", ["5 m²", "7 m²", "12 m²"] * 30, "text", None),
        ("month", ["Nov-22", "Apr-21", "Jan-23"] * 30, "text", None),
        ("sent", [f"2024-01-0{day} 13:05 CST" for day in "123"] * 30, "text", None),
        ("depth", [-999, 3.5, 8] * 30, "missing", -999),
        ("depth", [9999, 3.5, 8] * 30, "missing", 9999),
        ("days", [-1] * 30 + list(rng.integers(0, 400, 60)), "missing", -1),
        ("bonus", ["-", "-", "-", 5, 7] * 18, "missing", "-"),
        ("region", ["NA", "EU", "APAC"] * 30, "text", None),
    ],
)
def test_a_doubtful_column(name, values, option, cure):
    text = with_column(name, values)
    _, said = heard(text, fill_missing=True)
    assert repr(name) in said
    assert f"{option}=" in said
    assert heard(text, fill_missing=True, **{option: cure or name})[1] == ""


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("year", np.sort(rng.integers(1990, 2020, 90))),
        ("rooms_no", rng.integers(1, 6, 90)),
        ("paid", rng.integers(0, 10**6, 90)),
        ("score", rng.integers(60, 100, 90) | 3),
        ("sign", [-1, 0, 1] * 30),
        ("cabin", ["1st", "2nd", "3rd"] * 30),
        ("quarter", ["Q1", "Q2", "Q3"] * 30),
        ("rating", ["Good", "Poor", "Average"] * 30),
        ("who", ["Ann", "Bo"] * 44 + ["Ann", "Max"]),
    ],
)
def test_a_sound_column_is_read_in_silence(name, values):
    data, said = heard(with_column(name, values))
    assert (said, len(data), data.X[:, 0].tolist()) == ("", 90, list(values))


def test_hundreds_of_indicators_are_named_however_many_rows_there_are():
    text = "town,y\n" + "".join(f"t{n % 200},{n % 2}\n" for n in range(1000))
    assert "'town'): the text has 200 different values" in heard(text)[1]


@pytest.mark.parametrize(
    "rows",
    [{"Total": "sum"}, {"Average": "mean"}, {"MEDIAN:": "median"}, {"Mean": "mean", "Max": "max"}],
)
def test_summary_rows_are_left_out(rows):
    below = [
        f"{word},{','.join(map(str, FRAME.agg(how).round(2)))}\n" for word, how in rows.items()
    ]
    data, said = heard(NAMED.to_csv(index=False) + "".join(below), ignore="name")
    assert f"row 92: the row {next(iter(rows))!r} is a summary" in said
    np.testing.assert_array_equal(np.c_[data.X, data.y], FRAME)


@pytest.mark.parametrize(
    ("text", "rows", "message"),
    [
        (CLEAN + "Total,140,\n", 90, "row 92: the row 'Total' is a summary"),
        (CLEAN + ",".join(map(str, FRAME.sum())) + "\n", 91, "row 92: the last row holds the sums"),
        (NAMED.to_csv(index=False) + "Average,79,0.1,1\n", 91, "'Average' is read as a sample"),
        (NAMED.to_csv(index=False).replace("p40,", "Subtotal,"), 90, "row 42: the row 'Subtotal'"),
        (CLEAN + "\nSource: the trial\n", 90, "line 93: .*left out as a note"),
        (CLEAN.replace("\n", "\n-,-,-\n", 1), 90, "line 2: this row has no number.*missing="),
        (CLEAN.replace("age,dose,outcome", "0,1,2"), 90, "line 1: .*taken for the header.*header="),
        (CLEAN.replace("age,dose,outcome", "2019,2020,2021"), 91, "header of numbers.*header="),
        ("a\tb\ty\n1.250\t1\t0\n950\t2\t1\n", 2, "'a'.*'1.250' may have decimals or th.*decimal="),
        ("a,y\n1,yes\n2,Yes\n3,no\n4,no\n", 4, "'y'.*'Yes' and 'yes' count as different"),
        ("a,y\n1,M\n2,m\n3,F\n4,F\n", 4, "'y'.*'M' and 'm' count as different"),
    ],
)
def test_a_doubtful_row_or_label(text, rows, message):
    with pytest.warns(UserWarning, match=message):
        assert len(read_csv(io.BytesIO(text.encode()))) == rows


def test_one_doubt_in_many_columns_is_told_briefly():
    frame = pd.DataFrame(np.where(rng.random((40, 50)) < 0.2, -9999, rng.random((40, 50))))
    _, said = heard(frame.add_prefix("x").assign(y=[0, 1] * 20).to_csv(index=False))
    assert said.count("lies apart") == 3
    assert "So do 47 more columns" in said


def test_what_was_read_is_described():
    text = "Trial 7\n\n;mass;ok;day;town;note;y\n"
    text += "0;7,5;TRUE;31.01.2024;Ulm;a;1\n;;;;;;\n1;?;false;;Bonn;b;0\n"
    data = read_csv(io.BytesIO(text.encode()), fill_missing=True, ignore="note")
    assert data.describe().splitlines() == [
        "the stream: 2 rows of CSV, separated by semicolons, with decimal commas, header in line 3",
        "left out: 1 title (row 1), 1 empty (row 5)",
        "column    role       kind             missing",
        "column 1  row names",
        "mass      feature    number           1",
        "ok        feature    boolean          0",
        "day       feature    date, day-first  1",
        "town      feature    text, 2 values   0",
        "note      ignored",
        "y         target     number           0",
    ]


def test_files_joined_end_to_end_lose_their_further_headers():
    data, said = heard(CLEAN + CLEAN + "\ufeff" + CLEAN)
    assert data.X.tolist() == 3 * FRAME[["age", "dose"]].to_numpy().tolist()
    assert "2 repeated header (rows 92, 183)" in data.describe()
    assert not said


def test_intervals_are_not_taken_for_amounts():
    assert heard(with_column("band", pd.cut(FRAME["dose"], 3)))[1] == ""


def test_json_is_refused_by_name():
    with pytest.raises(ValueError, match="this is JSON"):
        heard(FRAME.to_json(orient="records"))
