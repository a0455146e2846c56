"""Kernels on strings, against their definitions."""

import dataclasses
import itertools
import lzma
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

import svmcore
from svmcore.kernels import RBF, Fisher, Linear, Mismatch, Spectrum, WeightedDegree


def texts(count, letters="ACGT", lengths=(12, 12), seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(lengths[0], lengths[1] + 1, count)
    return ["".join(letters[at] for at in rng.integers(len(letters), size=n)) for n in sizes]


def windows(text, k):
    return [text[at : at + k] for at in range(len(text) - k + 1)]


def products(A, B, features, normalize=False):
    left, right = ([features(text) for text in side] for side in (A, B))

    def dot(a, b):
        return float(sum(value * b.get(word, 0) for word, value in a.items()))

    K = np.array([[dot(a, b) for b in right] for a in left])
    norms = np.sqrt(np.outer([dot(a, a) for a in left], [dot(b, b) for b in right]))
    return K / np.where(norms > 0, norms, np.inf) if normalize else K


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("k", [1, 3, 40])
def test_spectrum_counts_shared_words_even_those_unseen(k, normalize):
    long = texts(1, "a\0é😀\ud800", (70, 70))[0]
    A = [*texts(8, "a\0é😀\ud800xy", (0, 30)), long[5:] + "xy" * 30, ""]
    B = [*texts(9, "a\0é😀\ud800", (0, 30), seed=1), long]
    expected = products(A, B, lambda text: Counter(windows(text, k)), normalize)
    assert expected.max() > 0
    np.testing.assert_allclose(Spectrum(k, normalize=normalize)(A, B), expected, rtol=1e-12)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("k", "m"), [(2, 0), (3, 1), (4, 2)])
def test_mismatch_counts_the_words_nearby(k, m, normalize):
    def features(text):
        words = itertools.product("ACG", repeat=k)
        return {
            word: sum(sum(map(str.__ne__, word, seen)) <= m for seen in windows(text, k))
            for word in words
        }

    A, B = texts(6, "ACGN", (2, 14)), texts(3, "ACG", (4, 6), seed=1)
    expected = products(A, B, features, normalize)
    np.testing.assert_allclose(Mismatch(k, m, normalize=normalize)(A, B), expected, rtol=1e-12)
    given = Mismatch(k, m, alphabet="GCA", normalize=normalize)
    np.testing.assert_allclose(given(B, A), expected.T, rtol=1e-12)


@pytest.mark.parametrize("degree", [1, 4, 20])
def test_weighted_degree_counts_aligned_words(degree):
    def value(x, z):
        return sum(
            2 * (degree - d + 1) / (degree * (degree + 1)) * (a == b)
            for d in range(1, degree + 1)
            for a, b in zip(windows(x, d), windows(z, d), strict=True)
        )

    A, B = texts(7, "ACN"), texts(9, "AC", seed=1)
    expected = np.array([[value(x, z) for z in B] for x in A])
    np.testing.assert_allclose(WeightedDegree(degree)(A, B), expected, rtol=1e-12)
    scaled = WeightedDegree(degree, normalize=True)(A, B)
    np.testing.assert_allclose(scaled, expected / value(A[0], A[0]), rtol=1e-12)


def test_weighted_degree_one_is_the_one_hot_code():
    X = texts(60)
    y = [text[3] in "AG" or text[7] == "T" for text in X]
    code = np.array([[letter == base for letter in text for base in "ACGT"] for text in X], float)
    np.testing.assert_array_equal(WeightedDegree(1)(X), code @ code.T)
    on_strings = svmcore.train(X, y, kernel=WeightedDegree(1), tol=1e-9).decision_function(X)
    on_code = svmcore.train(code, y, kernel=Linear(), tol=1e-9).decision_function(code)
    np.testing.assert_allclose(on_strings, on_code, atol=1e-6)


@pytest.mark.parametrize("positional", [False, True])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_fisher_is_the_scores_under_the_inverse_information(order, positional):
    lengths = (6, 6) if positional else (1, 15)
    A, B = texts(5, "ABCAB?", lengths), texts(20, "ABCA", lengths, seed=1)

    def transitions(text):
        counts = np.zeros((6 - order if positional else 1, *[3] * (order + 1)))
        for at, word in enumerate(windows(text, order + 1)):
            if "?" not in word:
                counts[(at if positional else 0, *map("ABC".index, word))] += 1
        return counts.reshape(-1, 3)

    smoothed = sum(map(transitions, B)) + 0.5
    logits = np.log(smoothed)

    def score(text):
        def likelihood(logits):
            return (transitions(text) * (logits - np.log(np.exp(logits).sum(1))[:, None])).sum()

        steps = 1e-20j * np.eye(logits.size).reshape(-1, *logits.shape)
        return [likelihood(logits + step).imag * 1e20 for step in steps]

    information = np.zeros((logits.size, logits.size))
    for context, counts in enumerate(smoothed):
        p, block = counts / counts.sum(), slice(3 * context, 3 * context + 3)
        information[block, block] = counts.sum() / len(B) * (np.diag(p) - np.outer(p, p))
    left, right = (np.array([score(text) for text in side]) for side in (A, B))
    expected = left @ np.linalg.pinv(information, 1e-10) @ right.T
    kernel = Fisher(order, positional=positional, pseudocount=0.5, normalize=False)
    np.testing.assert_allclose(kernel(A, B), expected, atol=1e-9)


KERNELS = [
    Spectrum(6),
    Mismatch(4, 1),
    WeightedDegree(5),
    Fisher(2),
    Fisher(1, positional=True),
    (Spectrum(2) + 0.1 * WeightedDegree(2) + Fisher()).normalized() ** 2,
]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_model_equals_libsvm_on_the_matrix_and_survives_its_file(kernel, tmp_path):
    X, queries = texts(90), texts(15, "ACGTN", seed=1)
    y = [text.count("A") % 3 for text in X]
    model = svmcore.train(np.array(X), y, kernel=kernel, tol=1e-8)
    peer = svm.SVC(kernel="precomputed", tol=1e-8, decision_function_shape="ovo").fit(kernel(X), y)
    values = model.decision_function(pd.Series(queries))
    np.testing.assert_allclose(values, peer.decision_function(kernel(queries, X)), atol=1e-4)
    np.testing.assert_array_equal(model.decision_function(queries[3:4]), values[3:4])
    model.save(tmp_path / "model")
    loaded = svmcore.load(tmp_path / "model")
    assert loaded.kernel == model.kernel
    np.testing.assert_array_equal(loaded.decision_function(queries), values)


@pytest.mark.parametrize("kernel", [Fisher(), Mismatch(3, 1)], ids=repr)
@pytest.mark.filterwarnings("ignore:.*share no letter")
def test_what_is_learned_respects_sample_weights(kernel):
    X, weights = ["XXXXXXXX", *texts(29)], np.arange(30) % 3
    y = np.array([text.count("A") for text in X], float)
    options = {"task": "svr", "kernel": kernel, "tol": 1e-9}
    weighted = svmcore.train(X, y, sample_weight=weights, **options)
    repeated = svmcore.train(np.repeat(X, weights), y.repeat(weights), **options)
    assert weighted.kernel == repeated.kernel != kernel
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


def test_a_new_parameter_drops_the_fitted_chain():
    X = texts(20)
    fitted = svmcore.train(X, np.arange(20) % 2, kernel=Fisher(1)).kernel
    np.testing.assert_array_equal(fitted(X[:3]), Fisher(1)(X)[:3, :3])
    np.testing.assert_array_equal(fitted.replace(order=2)(X), Fisher(2)(X))


def test_grid_search_on_strings():
    X = texts(90, "AB", (8, 8))
    y = ["ABA" in text for text in X]
    search = GridSearchCV(svmcore.SVC(kernel=Spectrum(), C=100), {"kernel__k": [1, 3]}, cv=3)
    assert search.fit(X, y).best_estimator_.kernel == Spectrum(3)


@pytest.mark.parametrize("epsilon", [0.1, 100], ids=["support vectors", "none"])
def test_one_table_mixes_text_and_numbers(epsilon, tmp_path):
    X, numbers = texts(50), np.random.default_rng(0).normal(size=(50, 2))
    frame = pd.DataFrame({"a": numbers[:, 0], "dna": X, "b": numbers[:, 1]})
    y = numbers[:, 0] + [text.count("AC") for text in X]
    kernel = RBF().on(["a", "b"]) + Spectrum(2).on("dna") * Fisher().on(1)
    K = RBF()(numbers) + Spectrum(2)(X) * Fisher()(X)
    np.testing.assert_allclose(kernel(frame), K, atol=1e-12)
    fitted = svmcore.SVR(kernel=kernel, epsilon=epsilon, tol=1e-8).fit(frame, y)
    peer = svm.SVR(kernel="precomputed", epsilon=epsilon, tol=1e-8).fit(K, y)
    np.testing.assert_allclose(fitted.predict(frame), peer.predict(K), atol=1e-4)
    fitted.model_.save(tmp_path / "model")
    rows = frame.to_numpy().tolist()
    loaded = svmcore.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(rows), fitted.predict(frame))
    for column, cell, message in [
        (0, "7", "needs numbers, but row 4"),
        (0, np.nan, "NaN in row 4"),
        (1, np.nan, "one str for each sample, but row 4"),
        (2, None, "row 4, column 2"),
    ]:
        spoilt = [list(row) for row in rows]
        spoilt[4][column] = cell
        with pytest.raises(ValueError, match=message):
            loaded.predict(spoilt)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Spectrum()(["AC", 3.5]), "one str for each sample, but row 1 of A .* float"),
        (lambda: Spectrum()(["AC", b"AC"]), "row 1 of A is of type bytes"),
        (lambda: Spectrum()(np.ones((2, 3))), "one str for each sample, but row 0"),
        (lambda: Spectrum()("ACGT"), "sequence of samples, not str"),
        (lambda: WeightedDegree()(["ACG", "ACG", "AC"]), "equal length, but row 2 of A has 2"),
        (lambda: WeightedDegree()(["AC"], ["ACG"]), "row 0 of A has 2 letters where it expects 3"),
        (lambda: Fisher(positional=True)(["ACGT"], ["ACG"]), "row 0 of A has 4 letters"),
        (lambda: Fisher(3)(["ACG"]), "more than 3 letters"),
        (lambda: Fisher(20)(texts(3, lengths=(30, 30))), "Lower order"),
        (lambda: Mismatch(alphabet="ACGT")(["acgt"]), "Case matters"),
        (lambda: Mismatch(3, 3), "less than k=3"),
        (lambda: Mismatch(30, 9)(texts(3)), "Lower m or k"),
        (lambda: Spectrum() + RBF(), r"\.on\("),
    ],
)
def test_input_outside_the_domain_is_refused(use, message):
    with pytest.raises(ValueError, match=message):
        use()


@pytest.mark.parametrize("kernel", [Spectrum(12), Mismatch(9), Fisher(6)], ids=repr)
def test_features_too_large_for_the_memory_are_refused(kernel, monkeypatch):
    monkeypatch.setattr("svmcore._base._resources.available_memory", lambda: 10**7)
    with pytest.raises(ValueError, match=r"but 0\.01 GB are available\. Lower"):
        kernel(["ACGT" * 1000] * 400)


def test_weighted_degree_finds_splice_sites(shared_data):
    with lzma.open(shared_data / "splice.tsv.xz", "rt") as stream:
        y, _, X = zip(*(line.split() for line in list(stream)[1:]), strict=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(svmcore.SVC(kernel=WeightedDegree()), X, y, cv=folds).mean() > 0.95


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("k", "m"), [(3, 0), (4, 1), (6, 2), (4, 3)])
def test_mismatch_in_pairs_equals_its_features(k, m, normalize):
    A, B = texts(7, "ACGTACGTN", (0, 400)), [*texts(9, "ACGTACGTN", (0, 90), seed=1), "NNNNNNN"]
    kernel = Mismatch(k, m, alphabet="ACGT", normalize=normalize)
    in_pairs = dataclasses.replace(kernel, _pairwise=True)._program()
    assert in_pairs.calls_back
    np.testing.assert_allclose(in_pairs.gram(A, B, 1), kernel(A, B), rtol=1e-12)


def test_mismatch_does_without_features_that_would_dwarf_the_strings(tmp_path):
    X, y = texts(30, lengths=(300, 300)), np.arange(30) % 2
    model = svmcore.train(X, y, kernel=Mismatch(8, 2).normalized())
    assert model.kernel._program().calls_back
    model.save(tmp_path / "model")
    loaded = svmcore.load(tmp_path / "model")
    assert loaded.kernel._program().calls_back
    values = Mismatch(8, 2)(X[:2], list(model.support_vectors))
    expected = values @ model.dual_coef[0] + model.intercept
    np.testing.assert_allclose(loaded.decision_function(X[:2]), expected, atol=1e-10)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("degree", "length"), [(1, 64), (3, 2), (8, 130), (200, 129)])
@pytest.mark.parametrize("letters", ["A", "AAAAAAAAAC", "ACGT\U0001f600é"])
def test_weighted_degree_in_pairs_equals_its_features(letters, degree, length, normalize):
    A, B = texts(7, letters, (length, length)), texts(9, letters, (length, length), seed=1)
    kernel = WeightedDegree(degree, normalize=normalize)
    in_pairs = dataclasses.replace(kernel, _pairwise=True)._program()
    np.testing.assert_allclose(in_pairs.gram(A, B, 1), kernel(A, B), rtol=1e-12)


def test_weighted_degree_does_without_features_on_long_strings(tmp_path):
    X, y = texts(40, lengths=(4000, 4000)), np.arange(40) % 2
    svmcore.train(X, y, kernel=WeightedDegree(8)).save(tmp_path / "model")
    loaded = svmcore.load(tmp_path / "model")
    assert loaded.kernel._program().calls_back
    assert loaded.report.status == "optimal"
    np.testing.assert_array_equal(loaded.predict(X), y)
