import csv
import dataclasses
import gzip
import io
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import svmcore
from svmcore._model.scaling import Scaling
from svmcore.io import read_csv

HEADER = "size,colour,price,kind\n"
BODY = "1234.5,red,10,yes\n2.25,café au lait,2000,no\n-3.125,red,30,yes\n4.5,green,35,no\n"
CLEAN = HEADER + BODY
ROWS = [[1234.5, "red", 10], [2.25, "café au lait", 2000], [-3.125, "red", 30], [4.5, "green", 35]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, /, **options):
    return read_csv(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def quoted(text, separator=","):
    return each_line(text, lambda line: '"' + line.replace(separator, '","') + '"')


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": quoted(GERMAN, ";"),
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2000", '"2,000"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "separate accent": CLEAN.replace("é", "e\u0301"),
    "quotes": quoted(CLEAN),
    "spaces": CLEAN.replace(",", " , "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, by colour\n\n" + CLEAN,
    "padded title": "Sales 2024,,,\nRows,4,,\n,,,\n" + CLEAN,
    "group names": "item,item,item,answer\n" + CLEAN,
    "units": HEADER + "cm,,EUR,\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("no\n", "no,,\n"),
    "spaces before quotes": quoted(CLEAN).replace('","', '", "'),
    "aligned": each_line(quoted(CLEAN), lambda line: "  " + line.replace('","', '"   "') + " "),
    "wide separator": "sep=\u00a6\n" + CLEAN.replace(",", "\u00a6"),
    "full-width digits": CLEAN.replace("2000", "\uff12\uff10\uff10\uff10"),
    "comments": "# made by hand\n# " + CLEAN.replace("\n-3", "\n# checked\n-3") + "# the end\n",
    "R": '"size" "colour" "price" "kind"\n'
    + "".join(
        f'"{n + 1}" {a} "{b}" {c} "{["yes", "no"][n % 2]}"\n' for n, (a, b, c) in enumerate(ROWS)
    ),
    "Excel's tabs": CLEAN.replace(",", "\t").replace("1234.5", '"1,234.50"').replace("\n", "\r\n"),
    "data frame index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    for data in (read(FORMS[form]), read(FORMS[form], like=read(CLEAN))):
        assert data.columns == ("size", "colour", "price")
        assert data.X.tolist() == ROWS
        assert data.y.tolist() == ["yes", "no", "yes", "no"]


@pytest.mark.parametrize("title", ["", "Sales\n", "Sales,,,\n"])
def test_without_a_header(title):
    data = read(title + BODY)
    assert (data.columns, data.X.tolist()) == (None, ROWS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2.25", "?"), r"row 3, column 1 \('size'\): the value is missing"),
        (CLEAN.replace(",30", ",NA").replace(",35", ","), "row 4, column 3 .* as are 1 more"),
        (CLEAN.replace("green", ""), r"row 5, column 2 \('colour'\): the value is missing"),
        (CLEAN.replace("35,no", "35,"), "row 5, column 4 .*label is never filled"),
        (CLEAN.replace("2.25", "about 2"), "row 3, column 1 .*'about 2' is not a finite number"),
        (CLEAN.replace("1234.5", "#DIV/0!"), "row 2, column 1 .*'#DIV/0!' is not a finite"),
        (CLEAN.replace("2.25", "inf"), "'inf' is not a finite number"),
        (CLEAN.replace("2.25", "2_25"), "'2_25' is not a finite number"),
        ("a,b\n" + "".join(f"{n} kg,{n % 2}\n" for n in range(30)), "'0 kg' is not a finite"),
        ("a;b\n1,234;0\n5,678;1\n", "row 2, column 1 .*may have decimals or thousands"),
        ("a;b\n1.234;0\n5.678;1\n", "may have decimals or thousands"),
        (GERMAN.replace("2,25", "2.25"), "'2.25' is not a finite number with a decimal comma"),
        (CLEAN.replace("2.25", "2,25"), "line 3: the row has 5 cell"),
        (CLEAN.replace(",35,no", ""), "line 5: the row has 2 cell"),
        (CLEAN.replace("red,10", '"red,10'), "line 2: .*check its quotes"),
        (CLEAN.replace("red,10", '"red,10').replace("green", '"green"'), "line 2: .*its quotes"),
        (CLEAN.replace("red,10", '"r\ned",10').replace(",35,no", ""), "line 6: the row has 2 cell"),
        (CLEAN.replace("red,10", '"r\ned",10').replace("4.5,g", "x,g"), "row 6, column 1"),
        (CLEAN.replace("\n", "\n\n").replace("4.5,g", "?,g"), "row 9, column 1"),
        (
            (CLEAN + BODY).replace("\n", ",\n").replace("10,yes,", "10,yes,7", 1),
            "line 2: the row has 5 cell",
        ),
        (CLEAN.replace("red", "r\0d"), "line 2: there is a NUL"),
        (HEADER + "cm,name,EUR,answer\n" + BODY, "line 1: both this line and line 2 may be"),
        (CLEAN.replace("price", "size"), "several columns have the name 'size'"),
        (CLEAN.encode("cp1252"), "not utf-8.*cp1252"),
        (HEADER, "no rows of data"),
        ("", "no rows of data"),
        (b"PK\x03\x04", "workbook"),
        ("400,500,kind\n" + "1.5,2,a\n2,3.5,b\n" * 3, "line 1: .*header or data"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_options_settle_what_is_ambiguous():
    assert read("a;b\n1,234;0\n5,678;1\n", decimal="comma").X[0, 0] == 1.234
    assert read("a;b\n1,234;0\n5,678;1\n", decimal="point").X[0, 0] == 1234
    assert read(HEADER + "cm,name,EUR,answer\n" + BODY, header=1).X.tolist() == ROWS
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").X.tolist() == ROWS
    data = read(CLEAN, target="SIZE", text="price", ignore=[-1])
    assert (data.X[0].tolist(), data.y[0]) == (["red", "10"], 1234.5)
    assert read(CLEAN, target=None).X.shape == (4, 4)


@pytest.mark.parametrize("spelling", ["RED", "red.", "ｒｅｄ"])
def test_another_spelling_of_a_value_gets_a_warning(spelling):
    data = read(CLEAN.replace("red", spelling, 1))
    with pytest.warns(UserWarning, match="'colour'.*count as different values"):
        data.train()
    with pytest.warns(UserWarning, match="'colour'.*count as different values"):
        read(CLEAN.replace("red", spelling, 1), target="colour")


@pytest.mark.filterwarnings("error")
def test_free_text_is_read_in_silence_and_only_indicators_of_it_are_doubted():
    data = read("text,label\n" + "".join(f"message {chr(97 + n)},{n % 2}\n" for n in range(20)))
    with pytest.warns(UserWarning, match="20 different values.*leave it out with ignore="):
        data.train()
    with pytest.raises(ValueError, match=r"reads the text itself.*svmcore.train\(data.X"):
        data.train(kernel=svmcore.kernels.Spectrum())


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (CLEAN.replace("2.25", "?"), "fill_missing=True"),
        (CLEAN.replace("2.25", "about 2"), "text= if it is text, or with ignore="),
        ("a;b\n1,234;0\n5,678;1\n", 'decimal="comma"'),
        (HEADER + "cm,name,EUR,answer\n" + BODY, "header=False"),
        (CLEAN.encode("cp1252"), 'encoding="cp1252"'),
    ],
)
def test_python_is_told_its_own_options_and_not_the_commands_flags(text, remedy):
    with pytest.raises(ValueError, match=remedy) as raised:
        read(text)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize("rows", [slice(2, None), [2, 3, 4], np.arange(5) >= 2])
def test_some_rows_train_as_a_file_of_only_those_rows_does(rows):
    text = CLEAN + "?,,50,yes\n"
    whole = read(text, fill_missing=True)
    alone = read(HEADER + "".join(text.splitlines(keepends=True)[3:]), fill_missing=True)
    assert (len(whole), len(whole[rows])) == (5, 3)
    ours, expected = whole[rows].train(), alone.train()
    assert ours.feature_names == ("size", "colour=green", "colour=red", "price")
    probes = [[None, None, 40], [1, "red", 31]]
    np.testing.assert_array_equal(
        ours.decision_function(probes), expected.decision_function(probes)
    )
    with pytest.raises(ValueError, match="a slice, a list of positions or a mask"):
        whole[0]


def test_a_table_of_plain_numbers_is_judged_like_any_other():
    assert read("a,b,c\n1e3, -.5,0\n2,3,1\n").X.tolist() == [[1000, -0.5], [2, 3]]
    assert read("a;b\n1.234;0\n5.678;1\n", decimal="comma").X.tolist() == [[1234], [5678]]
    for cell, cause in (("2_5", "not a finite"), ("inf", "not a finite"), ("nan", "is missing")):
        with pytest.raises(ValueError, match=f"row 3, column 1 .*{cause}"):
            read(f"a,b\n1,0\n{cell},1\n3,0\n4,1\n")


def test_the_default_target():
    assert read("a,Label,b\n1,0,5\n2,1,6\n").y.tolist() == [0, 1]
    assert read("0,0.5,0.25\n1,0.1,0.75\n0,0.2,0.5\n").y.tolist() == [0, 1, 0]
    assert read("0,1,0.25\n1,0,0.75\n0,1,0.5\n").y.tolist() == [0.25, 0.75, 0.5]


def test_labels_stay_as_they_were_written():
    assert read("a,b\n1,007\n2,7\n").y.tolist() == ["007", "7"]


def test_a_tsv_without_quoting():
    data = read('text\tlabel\n"Hi" he said\ta\n"so\tb\n')
    assert data.X[:, 0].tolist() == ['"Hi" he said', '"so']


def test_columns_are_matched_by_name_or_else_by_position():
    model = read(CLEAN).train()
    data = read("Extra,PRICE,colour ,size\nx,10,red,1234.5\n", like=model)
    assert (data.X.tolist(), data.y) == (ROWS[:1], None)
    assert read("1234.5,red,10\n", like=model).X.tolist() == ROWS[:1]
    assert read(BODY, like=model).y[0] == "yes"
    with pytest.raises(ValueError, match=r"needs the column\(s\) \['price'\]"):
        read("size,colour\n1,red\n", like=model)


def test_a_saved_model_fills_encodes_and_scales_raw_samples(tmp_path):
    text = CLEAN + "?,,50,yes\n"
    read(text, fill_missing=True).train(C=10, gamma=1).save(tmp_path / "model")
    model = svmcore.load(tmp_path / "model")
    frame = pd.read_csv(io.StringIO(text), na_values="?")
    filled = frame.drop(columns="kind").fillna({"size": frame["size"].median(), "colour": "red"})
    by_hand = pd.get_dummies(filled, dtype=float)
    by_hand = ((by_hand - by_hand.min()) / (by_hand.max() - by_hand.min())).to_numpy()
    expected = svmcore.train(by_hand, frame["kind"], C=10, gamma=1).decision_function(by_hand)
    rows = [*ROWS, [None, None, 50]]
    for raw in (frame[frame.columns[::-1]], frame.convert_dtypes(), frame.to_dict("list"), rows):
        np.testing.assert_allclose(model.decision_function(raw), expected, atol=5e-3)
    assert model.feature_names[1:4] == ("colour=café au lait", "colour=green", "colour=red")
    assert pickle.loads(pickle.dumps(model)).predict(rows).tolist() == frame["kind"].tolist()
    with pytest.warns(UserWarning, match="'colour' has a value that training never saw.*'blue'"):
        model.predict([[1, "blue", 10]])


def test_many_levels_give_a_sparse_table():
    data = read("town,y\n" + "".join(f"t{n % 300},{n % 2}\n" for n in range(900)))
    model = data.train(kernel="linear", C=10)
    assert sp.issparse(model.support_vectors)
    assert (model.predict(data.X) == data.y).all()


def test_scaling_keeps_sparse_data_sparse_and_equals_the_dense_result():
    X = sp.random(40, 9, 0.2, random_state=0).toarray() * 50
    X[:, 2], X[:, 3], X[:, 4] = np.linspace(1990, 2020, 40), 7, -X[:, 4]
    scaling = Scaling.fit(sp.csr_matrix(X))
    np.testing.assert_equal(vars(scaling), vars(Scaling.fit(X)))
    scaled = scaling.apply(sp.csr_matrix(X))
    assert scaled.nnz <= np.count_nonzero(X)
    np.testing.assert_array_equal(scaled.toarray(), scaling.apply(X))
    np.testing.assert_allclose(np.ptp(scaled.toarray(), axis=0), np.arange(9) != 3)


def test_a_regression_does_not_depend_on_the_unit_of_its_target():
    x = np.linspace(0, 6, 50)
    predictions = []
    for unit in (1, 1e6):
        data = read("x,y\n" + "".join(f"{a},{unit * (3 + np.sin(a))}\n" for a in x))
        predictions.append(data.train(task="svr", epsilon=0.02 * unit, C=10).predict(data.X) / unit)
    np.testing.assert_allclose(predictions, [3 + np.sin(x)] * 2, atol=0.025)


@pytest.mark.parametrize(
    "change",
    [
        {"width": 4},
        {"names": ("a",)},
        {"levels": (None, (1, 2, 3), None)},
        {"fill": np.array([0, 3.0, 0])},
        {"scaling": Scaling(np.array([5]), np.zeros(1), np.ones(1))},
        {"scaling": Scaling(np.array([0]), np.zeros(1), np.zeros(1))},
        {"layout": None},
        {"formats": ("date",)},
        {"missing": (1,)},
    ],
)
def test_a_preparation_that_does_not_fit_is_not_loaded(tmp_path, change):
    model = read(CLEAN).train()
    with mock.patch("svmcore._model.model_file.check_parts"):  # or it would not be saved either
        model._with(preparation=dataclasses.replace(model._preparation, **change)).save(
            tmp_path / "model"
        )
    with pytest.raises(ValueError, match="the preparation is not valid"):
        svmcore.load(tmp_path / "model")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"delimiter": "\t", "footer": "end"}])
@pytest.mark.parametrize("header", ["a b y", "a,b,y", "Run 7 of the trial\na b y", ""])
def test_what_numpy_savetxt_writes(header, options):
    table, text = (
        np.c_[np.random.default_rng(0).normal(size=(9, 2)), np.arange(9) % 2],
        io.StringIO(),
    )
    np.savetxt(text, table, header=header, **options)
    data = read(text.getvalue())
    assert data.columns == (("a", "b") if header else None)
    np.testing.assert_array_equal(np.c_[data.X, data.y], table)


@pytest.mark.filterwarnings("error")
def test_what_pandas_and_r_write_by_default():
    data = read(pd.DataFrame([[0.5, 1], [0.25, 0], [2, 1]]).to_csv())
    assert (data.columns, data.X.tolist()) == (("0",), [[0.5], [0.25], [2]])
    r = '"ok" "say" "y"\n"Fiat 128" TRUE "a, \\"b\\"" 1\n'
    r += '"Volvo 142E" NA "c, d" 0\n"Valiant" FALSE NA 1\n'
    data = read(r, fill_missing=True)
    assert data.columns == ("ok", "say")
    np.testing.assert_equal(data.X.tolist(), [[1, 'a, "b"'], [np.nan, "c, d"], [0, None]])
    with pytest.raises(ValueError, match="line 2: the row has 3 cell"):
        read("a,b\n0.5,2,1\n1.5,3,0\n2.5,3,0\n", header=True)  # the label's name is the lost one


def test_a_row_of_missing_values_is_not_an_empty_row():
    model = read("a,b,y\n1,2,0\n3,4,1\n", fill_missing=True).train()
    X, _ = read("a,b\n1,2\nNA,NA\n\n,\n3,4\n", like=model)
    np.testing.assert_equal(X.tolist(), [[1, 2], [np.nan, np.nan], [3, 4]])


def test_the_spellings_of_a_missing_value():
    text = "a,region,y\n-999.0,NA,0\n-,EU,1\n3,,0\n4,n.a.,1\n5,EU,0\n"
    data = read(text, missing=[-999, "-", "N.A."], fill_missing=True)
    np.testing.assert_equal(data.X[:, 0].tolist(), [np.nan, np.nan, 3, 4, 5])
    assert data.X[:, 1].tolist() == ["NA", "EU", None, None, "EU"]
    model = data.train()
    filled = model.decision_function([[4, "EU"]])
    for second in (
        [[-999, "n.a."]],
        {"a": "-", "region": ""},
        read("-,n.a.\n" + "4,EU\n" * 3, like=model).X[:1],
    ):
        np.testing.assert_array_equal(model.decision_function(second), filled)
    data = read("region,y\nNA,0\nEU,1\nEU,1\n", text="region")
    assert read("region,y\nNA,\n", like=data.train()).X.tolist() == [["NA"]]


def test_rows_without_a_target():
    text = CLEAN.replace("2000,no", "2000,").replace("2.25", "?")
    data = read(text, skip_unlabelled=True)
    assert (data.X.tolist(), data.y.tolist()) == ([ROWS[0], *ROWS[2:]], ["yes", "yes", "no"])
    assert "1 without a target (row 3)" in data.describe()
    second = read(CLEAN.replace("2000,no", "2000,"), like=data.train())
    assert (second.X.tolist(), second.y.tolist()) == (ROWS, ["yes", None, "yes", "no"])


def test_a_header_of_numbers_is_found_by_the_models_names():
    model = read("400,500,600,y\n1.5,2,3,0\n2.5,1,7,1\n", header=True).train()
    assert read("600,400,500\n3,1.5,2\n7,2.5,1\n", like=model).X.tolist() == [
        [1.5, 2, 3],
        [2.5, 1, 7],
    ]


@pytest.mark.parametrize("late", ["", "\n", "?", "1 000", "x"])
def test_what_comes_after_the_first_rows(late):
    table = np.random.default_rng(0).integers(0, 90, (2000, 3)).astype(float)
    lines = [",".join(map(str, row)) for row in table]
    lines[1500] = late + lines[1500] if late in "\n" else f"{late},{lines[1500].partition(',')[2]}"
    table[1500, 0] = {"?": np.nan, "1 000": 1000}.get(late, table[1500, 0])
    if late == "x":
        with pytest.raises(ValueError, match="row 1501, column 1: 'x' is not a finite number"):
            read("\n".join(lines))
    else:
        np.testing.assert_array_equal(
            read("\n".join(lines), target=None, fill_missing=True).X, table
        )


def test_a_file_of_several_blocks_agrees_with_pandas():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(50_000, 4))).add_prefix("x")
    frame["note"] = rng.choice(['say "hi"', "a,b", "two\nlines", "é"], len(frame))
    text = frame.to_csv(index=False).encode()
    data = read(text, target="note")
    np.testing.assert_array_equal(data.X, frame.iloc[:, :4])
    assert data.y.tolist() == frame["note"].tolist()
    with pytest.raises(ValueError, match=f"row {text.count(10) + 1}, column 2"):
        read(text + b"1,?,1,1,a\n", target="note")


def test_an_endless_line_is_refused_at_the_limit():
    class Endless:
        def read(self, count):
            return b"1" * count

    with pytest.raises(ValueError, match="line 1: the line is longer than the limit"):
        read_csv(Endless())


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.text('ab ,;"\n\t\\é', min_size=1, max_size=5).map("<{}>".format), min_size=3, max_size=6
    ),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_whatever_the_standard_writer_writes_reads_back(words, separator, quoting):
    rows, text = [[at / 4, word] for at, word in enumerate(words)], io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["x", "word"], *rows])
    assert read(text.getvalue(), target=None, separator=separator, text="word").X.tolist() == rows
