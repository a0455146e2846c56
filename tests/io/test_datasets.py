"""Frames, Parquet and ARFF as a Dataset, and what its models predict from."""

import datetime as dt
import io
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC

import svmcore
from svmcore.io import Dataset, read_csv

pytestmark = pytest.mark.filterwarnings("error")
rng, N = np.random.default_rng(0), 40
COLUMNS = {
    "mass": [None if n == 3 else round(rng.normal(), 3) for n in range(N)],
    "seats": [None if n == 4 else int(rng.integers(2, 9)) for n in range(N)],
    "ok": [None if n == 5 else bool(rng.random() < 0.5) for n in range(N)],
    "town": [None if n == 6 else str(rng.choice(["Ulm", "Köln", "Bonn"])) for n in range(N)],
    "day": [dt.date(2024, 1, 1) + dt.timedelta(int(rng.integers(300))) for _ in range(N)],
    "seen": [None if n == 7 else dt.datetime(2020, 5, 1 + n % 28, n % 24, 7) for n in range(N)],
    "at": [dt.time(int(rng.integers(24)), 30) for _ in range(N)],
    "code": [None if n == 8 else int(rng.choice([10, 20, 30])) for n in range(N)],
    "churn": [str(rng.choice(["yes", "no"])) for _ in range(N)],
}
OPTIONS = {"target": "churn", "fill_missing": True, "text": "code"}
FRAME = pd.DataFrame(COLUMNS)
CSV = FRAME.to_csv().encode()
FRAMES = {
    "pandas": FRAME,
    "nullable": FRAME.convert_dtypes(),
    "objects": FRAME.astype(object),
    "categories": FRAME.astype({"town": "category", "churn": "category"}),
    "zoned": FRAME.assign(seen=FRAME["seen"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "strings": pd.read_csv(io.BytesIO(CSV), dtype=str, index_col=0),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "arrow": pa.table(COLUMNS),
    "arrow batch": pa.RecordBatch.from_pydict(COLUMNS),
    "periods": FRAME.assign(seen=FRAME["seen"].dt.to_period("min")),
}


@pytest.fixture(scope="module")
def model():
    return read_csv(io.BytesIO(CSV), **OPTIONS).train()


@pytest.fixture(scope="module")
def expected(model):
    return model.decision_function(read_csv(io.BytesIO(CSV), like=model).X)


def test_a_frames_columns_become_numbers():
    data = Dataset.from_frame(FRAME, **OPTIONS)
    assert data.columns == tuple(COLUMNS)[:-1]
    assert data.X[0, 2:4].tolist() == [float(COLUMNS["ok"][0]), COLUMNS["town"][0]]
    assert data.X[0, 4] == (COLUMNS["day"][0] - dt.date(1970, 1, 1)).days
    assert data.X[0, 6] == (COLUMNS["at"][0].hour + 0.5) / 24
    assert data.X[0, 7] == str(COLUMNS["code"][0])


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_trains_and_predicts_as_its_file_does(kind, model, expected, tmp_path):
    frame = FRAMES[kind]
    Dataset.from_frame(frame, **OPTIONS).train().save(tmp_path / "model")
    own = svmcore.load(tmp_path / "model")
    np.testing.assert_array_equal(model.decision_function(frame), expected)
    np.testing.assert_array_equal(own.decision_function(frame), expected)
    for second in (read_csv(io.BytesIO(CSV), like=own), Dataset.from_frame(frame, like=model)):
        np.testing.assert_array_equal(own.decision_function(second.X), expected)
        assert second.y.tolist() == COLUMNS["churn"]


def test_dicts_and_lists_of_dicts(model, expected):
    records = pl.DataFrame(COLUMNS).to_dicts()
    as_json = [
        {k.upper(): v if v is None else str(v) for k, v in reversed(r.items())} for r in records
    ]
    series = {name: FRAME[name] for name in FRAME}
    for X in (COLUMNS, records, as_json, FRAME.to_dict("records"), series, FRAME.to_records()):
        np.testing.assert_array_equal(model.decision_function(X), expected)
    for row in (0, 3, 6, 7):
        for X in (records[row], as_json[row], FRAME.iloc[row]):
            np.testing.assert_allclose(model.decision_function(X), expected[[row]], atol=1e-12)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (FRAME.rename(columns={"mass": "weight"}), "lacks the column 'mass'"),
        (FRAME.iloc[:, :-1].rename(columns={"mass": 0}), "lacks the column 'mass'"),
        (FRAME.rename(columns={"churn": "mass"}), "several columns with the name 'mass'"),
        ([dict(FRAME.iloc[0]), {"mass": 1}], "Row 1 of X lacks the column 'seats'"),
        (COLUMNS | {"mass": [1]}, "different lengths"),
        (COLUMNS | {"mass": ["heavy"] * N}, "Column 'mass' of X, row 0: 'heavy'"),
        (COLUMNS | {"mass": ["1,234"] * N}, "decimals or thousands"),
        (FRAME.assign(mass=FRAME["day"]), "Column 'mass' of X"),
        ("new.csv", r"read_csv\(file, like=model\)"),
    ],
    ids=range(9),
)
def test_what_does_not_fit_the_model_is_named(model, X, cause):
    with pytest.raises(ValueError, match=cause):
        model.predict(X)


def test_an_integer_is_a_name_where_names_are_integers():
    frame = pd.DataFrame({3: [0.5, 1.5], 0: ["a", "b"], 1: [7, 8]})
    assert Dataset.from_frame(frame, target=0).y.tolist() == ["a", "b"]
    assert Dataset.from_frame(frame, target=-1, ignore=3).columns == ("0",)
    with pytest.raises(ValueError, match="there is no column 2"):
        Dataset.from_frame(frame, target=2)


def test_a_frame_without_names_is_taken_in_order_with_a_warning(model, expected):
    with pytest.warns(UserWarning, match="no names"):
        found = model.decision_function(FRAME.iloc[:, :-1].set_axis(range(8), axis=1))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (FRAME, r"the frame, row 4, column 1 \('mass'\): the value is missing"),
        (pd.DataFrame({"tags": [[1], [2]], "y": [0, 1]}), r"'tags'\) has the type list.*ignore="),
        (pd.DataFrame({"a": [1, np.inf], "y": [0, 1]}), "'a'.*'inf' is not a finite number"),
        (FRAME[:0], "no rows"),
        (pl.DataFrame(COLUMNS).lazy(), "collect a lazy one"),
        (np.ones((3, 2)), "a data frame"),
    ],
    ids=range(6),
)
def test_what_is_wrong_with_a_frame_is_named(frame, cause):
    with pytest.raises(ValueError, match=cause):
        Dataset.from_frame(frame)


@pytest.mark.parametrize("labels", [[True, False], [3, 7], ["3", "7"], ["TRUE", "FALSE"]])
def test_labels_keep_their_type_and_are_found_in_a_file(labels):
    frame = pd.DataFrame({"x": [0.0, 1.5], "y": labels})
    model = Dataset.from_frame(frame).train()
    second = read_csv(io.BytesIO(frame.to_csv().encode()), like=model)
    for found in (model.predict(frame), second.y):
        assert list(map(repr, found.tolist())) == list(map(repr, labels))


def test_changes_to_x_count_and_a_pickle_keeps_everything(expected):
    data = Dataset.from_frame(FRAME, **OPTIONS)
    copy = pickle.loads(pickle.dumps(data))
    assert copy.describe() == data.describe()
    np.testing.assert_array_equal(copy.train().decision_function(FRAME), expected)
    data.X[:, 3] = "Ulm"
    assert data[:].train().n_features == copy.train().n_features - 2


@pytest.mark.parametrize(
    "write",
    [FRAME.set_axis(np.arange(N) ** 2).to_parquet, FRAMES["polars categories"].write_parquet],
)
def test_parquet(write, model, expected):
    write(file := io.BytesIO())
    data = read_csv(io.BytesIO(file.getvalue()), **OPTIONS)
    np.testing.assert_array_equal(data.train().decision_function(FRAME), expected)
    with pytest.raises(ValueError, match="Parquet file is cut short"):
        read_csv(io.BytesIO(file.getvalue()[:-20]), like=model)


ARFF = """% A trial
@RELATION 'a trial'
@attribute 'body mass' REAL
@attribute zone {1, 2,
  3}
@attribute say string
@attribute class{yes,NA}

@data
% the first two
1.5, 1, 'it\\'s 5%, "so"', yes
?,3,"b",NA % doubtful

2e1,1,?,yes
%
"""


def test_arff():
    data = read_csv(io.BytesIO(ARFF.encode()), fill_missing=True)
    assert data.columns == ("body mass", "zone", "say")
    rows = [[1.5, "1", 'it\'s 5%, "so"'], [np.nan, "3", "b"], [20, "1", None]]
    np.testing.assert_equal((data.X.tolist(), data.y.tolist()), (rows, ["yes", "NA", "yes"]))
    for old, new, cause in (
        ("2e1,1,?,yes", "{0 2, 3 yes}", "line 14: ARFF's sparse rows"),
        ("2e1,1,?,yes", "2,yes", "line 14: the row has 2 cell"),
        ("@data", "", "does not belong in an ARFF header"),
    ):
        with pytest.raises(ValueError, match=cause):
            read_csv(io.BytesIO(ARFF.replace(old, new).encode()))


def test_a_search_prepares_each_fold_as_a_pipeline_does():
    x = np.where(rng.random(120) < 0.3, np.nan, rng.lognormal(0, 1.5, 120))
    town = np.r_[["rare"] * 3, rng.choice(["a", "b", "b"], 117)]
    frame = pd.DataFrame({"x": x, "z": rng.normal(size=120), "town": town})
    y = (np.nan_to_num(x, nan=1) + frame["z"] + (town == "a") + rng.normal(size=120) > 2) * 1
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()), ["x", "z"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
    )
    peer = make_pipeline(columns, SVC(C=10, gamma=20, tol=1e-7))
    options = {"cv": KFold(3), "scoring": "roc_auc"}
    honest = GridSearchCV(peer, {}, **options).fit(frame, y).best_score_
    leaky = GridSearchCV(peer[-1], {}, **options).fit(columns.fit_transform(frame), y).best_score_
    data = Dataset.from_frame(frame.assign(y=y), fill_missing=True)
    model, result = data.tune(Cs=[10], gammas=[20], tol=1e-7, **options)
    assert result["best_score"] == pytest.approx(honest, abs=1e-9)
    assert abs(leaky - honest) > 1e-3
    whole = peer.fit(frame, y).decision_function(frame)
    np.testing.assert_allclose(model.decision_function(frame), whole, atol=1e-3)


def test_halving_and_learning_keep_each_folds_own_features():
    X = rng.normal(size=(3300, 2))
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=np.where(X[:, 0] > 0, "p", "q"))
    options = {"Cs": [1e-4, 10], "gammas": [5], "cv": 2}
    for more in ({"halving": True}, {"learn_scales": True, "Cs": [10]}):
        _, result = Dataset.from_frame(frame)[: 3300 if "halving" in more else 200].tune(
            **options | more
        )
        assert (result["best_params"]["C"], result["best_score"] > 0.95) == (10, True)


def test_onnx_fills_in_a_number_that_stands_for_a_missing_value():
    runtime = pytest.importorskip("onnxruntime")
    X = np.array([[1, 5], [-99.9, 6], [3, 9], [4, 7]])
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=[0, 1, 0, 1])
    model = Dataset.from_frame(frame, missing=-99.9, fill_missing=True).train()
    session = runtime.InferenceSession(svmcore.io.to_onnx(model).SerializeToString())
    [found] = session.run(["decision"], {"X": X.astype(np.float32)})
    X[1, 0] = 3
    np.testing.assert_allclose(found.ravel(), model.decision_function(X), atol=1e-5)


NUMBERS = Dataset.from_frame(pd.DataFrame({"a": np.arange(N) / N, "y": np.arange(N) % 2}))


@pytest.mark.parametrize(
    "use",
    [
        lambda data: NUMBERS.train().predict(data),
        lambda data: NUMBERS.train().compress(2, data),
        lambda data: Dataset.from_frame(FRAME, **OPTIONS).train().decision_function(data),
        lambda data: svmcore.train(*NUMBERS).predict(data),
        svmcore.train,
        lambda data: svmcore.train(data, data.y, cell_size=100),
        lambda data: svmcore.train(data, data.y, kernel=np.inner),
        lambda data: svmcore.train(data, data.y, kernel=svmcore.kernels.Spectrum()),
        lambda data: svmcore.train(data, data.y, kernel=svmcore.kernels.RBF().on(0)),
        lambda data: svmcore.SVC().fit(*NUMBERS).score(data, data.y),
        lambda data: svmcore.LinearSVC().fit(*NUMBERS).predict(data),
        lambda data: svmcore.train(pd.DataFrame({"a": NUMBERS.y}), NUMBERS.y).predict(data),
        lambda data: svmcore.OneClassSVM().fit(data),
        lambda data: svmcore.SVCCV().fit(data, data.y),
        lambda data: svmcore.CellSVC().fit(data, data.y),
        svmcore.kernels.RBF(),
        lambda data: svmcore.diagnostics.margins(NUMBERS.train(), data, data.y),
        lambda data: svmcore.diagnostics.explain(NUMBERS.train(), data[:1]),
        lambda data: svmcore.model_selection.leave_one_out(svmcore.SVC(), data, data.y),
        lambda data: svmcore.io.write_libsvm(io.BytesIO(), data, data.y),
        lambda data: MinMaxScaler().fit(data),
    ],
)
def test_a_dataset_in_place_of_its_samples_is_named(use):
    with pytest.raises(ValueError, match=r"^A Dataset was given.*data\.X"):
        use(NUMBERS)


@pytest.mark.parametrize("targets", ["y", ["y", "z"]])
@pytest.mark.parametrize("as_column", [False, True])
def test_a_weight_of_k_is_k_copies_of_the_row(targets, as_column):
    a, b = np.random.default_rng(0).random((2, N))
    frame = pd.DataFrame({"a": a, "y": 1e5 * a**4 + 1e4 * b, "z": a + b, "k": np.arange(N) % 2})
    frame.loc[a > 0.7, "k"] = 9
    frame.loc[0, ["a", "y", "k"]] = 50, 1e9, 0
    copies = Dataset.from_frame(
        frame.loc[frame.index.repeat(frame["k"])], target=targets, ignore="k"
    )
    role, options = ("weight", {}) if as_column else ("ignore", {"sample_weight": frame["k"]})
    weighted = Dataset.from_frame(frame, target=targets, **{role: "k"})
    found = weighted.train(task="svr", tol=1e-9, **options).predict(frame)
    assert found == pytest.approx(copies.train(task="svr", tol=1e-9).predict(frame), rel=1e-6)


@pytest.mark.parametrize("cents", [0, 0.5])
def test_prices_taken_for_classes_name_the_task_that_was_meant(cents):
    data = Dataset.from_frame(pd.DataFrame({"a": NUMBERS.X[:, 0], "y": np.arange(N) ** 2 + cents}))
    remedy = 'task="svr".*--task svr'
    with pytest.raises((UserWarning, ValueError), match=remedy):
        data.train()
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=remedy):
        data.tune()
