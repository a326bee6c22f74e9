import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.utils import estimator_checks

import keras_sam
from keras_sam import DocumentRegressor, KerasSamError
from keras_sam.cli import main
from keras_sam.errors import KerasSamWarning
from keras_sam.sample_data import synthetic_listings
from tests.samples import LISTING_COLUMNS, SMALL, fitted_regressor

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
TRAIN, TEST = synthetic_listings(300), synthetic_listings(1000, seed=1)


def quick(**options):
    return DocumentRegressor(**{"model": "ngram", "verbose": False} | LISTING_COLUMNS | options)


def test_it_uses_text_and_columns_and_its_intervals_hold_nine_rows_in_ten():
    regressor = fitted_regressor()
    values, (lower, upper) = regressor.predict(TEST), regressor.predict_interval(TEST).T
    assert regressor.score(TEST, TEST["rent"]) == pytest.approx(r2_score(TEST["rent"], values))
    assert r2_score(TEST["rent"], values) > 0.8
    assert 0.86 < TEST["rent"].between(lower, upper).mean() < 0.95
    assert ((lower > 0) & (lower < values) & (values < upper)).all()
    assert np.corrcoef(values, upper - lower)[0, 1] > 0.9  # The noise grows with the rent.
    assert_allclose(regressor.model_(regressor.preprocessor_(TEST[:9]))[:, 0], values[:9], 1e-4)


def test_saving_and_pickling_keep_the_answers(tmp_path):
    fitted_regressor().save(tmp_path / "model")
    for copy in (
        keras_sam.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(fitted_regressor())),
    ):
        assert isinstance(copy, DocumentRegressor)
        assert copy.predict_frame(TEST[:20]).equals(fitted_regressor().predict_frame(TEST[:20]))


def test_a_weight_is_what_the_value_loses_without_the_part():
    row = TEST[:1].assign(description="Luxury flat with a balcony. Stairs only.")
    record = fitted_regressor().explain(row)[0].to_dict()
    value = fitted_regressor().predict(row)[0]
    (without,) = fitted_regressor().predict(row.assign(description=row["description"].str[7:]))
    assert record["value"] == pytest.approx(value, rel=1e-5)
    assert record["lower"] < value < record["upper"]
    assert record["words"][0]["weight"] == pytest.approx(value - without, rel=1e-3)
    assert record["words"][0]["weight"] > 0.1 * value
    assert list(record["numeric"]) == [
        "area",
        "floor",
        "listed",
        "available",
        "listed to available",
    ]


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(name, marks=() if name == "text_sam_max" else pytest.mark.full)
        for name in keras_sam.models.names()
    ],
)
def test_every_model_learns_a_number(model):
    regressor = quick(model=model, **SMALL | {"epochs": 6}).fit(TRAIN, TRAIN["rent"])
    assert regressor.score(TEST, TEST["rent"]) > 0.3


@pytest.mark.parametrize("unit", [1e-9, -1e12])
def test_the_targets_unit_changes_nothing(unit):
    expected = quick().fit(TRAIN, TRAIN["rent"]).score(TEST, TEST["rent"])
    regressor = quick().fit(TRAIN, TRAIN["rent"] * unit)
    assert regressor.score(TEST, TEST["rent"] * unit) == pytest.approx(expected, abs=0.02)
    assert regressor.explain(TEST[:1])[0].to_dict()["numeric"]["area"] != 0


def test_a_typing_error_in_the_target_is_named_and_does_not_drag_the_fit():
    rents = TRAIN["rent"].where(TRAIN.index != 7, 1e12)
    with pytest.warns(KerasSamWarning, match=r"far from all other values in 1 of the rows"):
        regressor = quick().fit(TRAIN, rents)
    assert regressor.score(TEST, TEST["rent"]) > 0.6


def test_rows_without_a_target_are_skipped():
    gaps = TRAIN["rent"].where(TRAIN.index >= 50)
    expected = quick().fit(TRAIN[50:], TRAIN["rent"][50:]).predict(TEST[:5])
    assert_allclose(quick().fit(TRAIN, gaps).predict(TEST[:5]), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (["cheap"] + [1] * 299, "cheap.*needs one.*DocumentClassifier"),
        ([5] * 300, "constant: it is 5"),
        ([None] * 300, "no numbers|no labelled|No row"),
        ([1e39] + [1] * 299, "limit"),
        (1e9 + np.arange(300) % 2, "Subtract a constant"),
        (np.ones((300, 2)), "one number for each row"),
    ],
)
def test_bad_targets(target, message):
    with pytest.raises(KerasSamError, match=message):
        quick().fit(TRAIN, target)


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    test = TEST[:200]
    test.to_csv("test.csv", index=False)
    train = "train train.csv --text description --dates listed --numeric area --label rent --out m"
    with pytest.raises(SystemExit):
        main(train.split())
    assert "--task regression" in capsys.readouterr().err
    main([*train.split(), "--task", "regression", "--model", "ngram"])
    main("predict m test.csv --out p.csv".split())  # noqa: SIM905
    capsys.readouterr()
    main("evaluate m test.csv --json --report r.html".split())  # noqa: SIM905
    scores, answers = json.loads(capsys.readouterr().out), pd.read_csv("p.csv")
    assert list(answers) == ["predicted_value", "lower", "upper", "novelty"]
    rents, values = test["rent"], answers["predicted_value"]
    expected = {
        "rows": 200,
        "r2": r2_score(rents, values),
        "mae": mean_absolute_error(rents, values),
        "rmse": np.sqrt(np.mean((rents - values) ** 2)),
        "interval_coverage": rents.between(answers["lower"], answers["upper"]).mean(),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert all(words in page for words in ("Residuals", "True value", "90% interval"))


def test_models_are_compared_by_r2():
    result = keras_sam.compare(
        TRAIN, TRAIN["rent"], models=["ngram"], task="regression", folds=2, **LISTING_COLUMNS
    )
    assert "R²" in str(result)


class OnMatrices(DocumentRegressor):
    """scikit-learn's checks pass matrices of numbers, which this turns into tables."""

    def _training(self, X, y, **rows):
        return super()._training(table_of(X), y, **rows)

    def _chunks(self, X):
        return super()._chunks(table_of(X))

    def _examples(self, X, y, sample_weight=None):
        return super()._examples(table_of(X), y, sample_weight)


def table_of(matrix):
    values = np.asarray(matrix, float)
    first, last = values[:, 0], values[:, -1]
    return pd.DataFrame(
        {
            "description": [f"size {round(each)} flat" for each in np.nan_to_num(first)],
            "area": values[:, values.shape[1] // 2 - 1],
            "floor": first,
            "district": last > 0,
            "listed": np.datetime64("2024-01-01") + (np.nan_to_num(last) * 30).astype(int),
            "available": "2025-01-01",
        }
    )


# The others are about X as a matrix of numbers: its width, its type, and refusing NaN.
CHECKS = """
    estimator_cloneable estimator_repr no_attributes_set_in_init parameters_default_constructible
    get_params_invariance set_params do_not_raise_errors_in_init_or_set_params mixin_order
    valid_tag_types estimators_unfitted estimators_fit_returns_self estimators_overwrite_params
    dont_overwrite_parameters dict_unchanged fit_score_takes_y fit_check_is_fitted fit_idempotent
    estimators_pickle pipeline_consistency readonly_memmap_input estimators_dtypes
    methods_sample_order_invariance methods_subset_invariance regressors_int
    regressors_no_decision_function regressor_data_not_an_array sample_weights_list
    sample_weights_pandas_series sample_weights_not_an_array sample_weights_shape
    sample_weights_not_overwritten fit2d_1sample requires_y_none
""".split()  # noqa: SIM905


@pytest.mark.parametrize("check", CHECKS)
def test_scikit_learns_checks(check):
    regressor = OnMatrices(model="ngram", verbose=False, **LISTING_COLUMNS)
    getattr(estimator_checks, f"check_{check}")("DocumentRegressor", regressor)


def test_dates_in_any_spelling_give_the_same_answer():
    rows, days = TEST[:40], pd.to_datetime(TEST["listed"][:40])
    for spelt in (days, days.dt.strftime("%d/%m/%Y"), days.dt.strftime("%b %d, %Y")):
        found = fitted_regressor().predict(rows.assign(listed=spelt))
        assert_array_equal(found, fitted_regressor().predict(rows))
    with pytest.raises(KerasSamError, match="whether the day or the month comes first"):
        fitted_regressor().predict(rows.assign(listed="03/04/2024"))
    with pytest.raises(KerasSamError, match=r"soon.*not a whole date"):
        fitted_regressor().predict(rows.assign(listed="soon"))
