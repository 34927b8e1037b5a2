"""The built-in classifiers and selectors as scikit-learn estimators, outside any run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cabinbench import make

# cnn1d is absent because it takes raw signals, and argmax because it takes only probabilities.
CLASSIFIERS = [
    "svm",
    "svm[probability=true]",
    "fuzzy_svm",
    "forest[n_estimators=5]",
    "boosting[n_estimators=10,learning_rate=0.5]",
    "ensemble[estimators=[lda],folds=2,rounds=5]",
    "portfolio[estimators=[lda],folds=2]",
    "lda",
    "logistic",
    "additive",
    "lssvm",
    "gpc",
    "mlp[layers=1,units=16,epochs=6,learning_rate=0.1]",
    "deep_elu[layers=1,epochs=4,learning_rate=0.1]",
    "s3vm[rank=30]",
    "arsvm[rank=30,iterations=1]",
    "cluster_refine[estimator=lda]",
]
SELECTORS = [
    "mi[k=2]",
    "sfs[estimator=lda,folds=2,max_features=1]",
    "sbs[estimator=lda,folds=2,min_features=9]",
    "sffs[estimator=lda,folds=2,max_features=1,lookahead=0]",
]
ESTIMATORS = [make("classifier", text) for text in CLASSIFIERS]
ESTIMATORS += [make("selector", text) for text in SELECTORS]
X, CODES = make_classification(
    90, 5, n_informative=3, n_classes=3, n_clusters_per_class=1, class_sep=2, random_state=0
)
FRAME, STATES = pd.DataFrame(X, columns=list("abcde")), np.array(["alert", "bored", "cross"])


SVM_EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "as in SVC, a weight scales a row's cost alone: gamma=scale, Platt's folds and the "
        "fuzzy memberships count each row once"
    ),
    "check_non_transformer_estimators_n_iter": "it takes SVC's max_iter, but keeps no n_iter_",
}
NET_EXCEPTIONS = {
    "check_methods_sample_order_invariance": "float32 products round by a row's place in the batch"
}
CANNOT_APPLY = {
    "Svm": SVM_EXCEPTIONS,
    "FuzzySvm": SVM_EXCEPTIONS,
    "Mlp": NET_EXCEPTIONS,
    "DeepElu": NET_EXCEPTIONS,
    "Ensemble": {
        "check_class_weight_classifiers": "class_weight weighs the picks, not the members"
    },
}


def cannot_apply(estimator):
    return CANNOT_APPLY.get(type(estimator).__name__, {})


@pytest.mark.slow
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=cannot_apply, xfail_strict=False)
def test_the_common_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("text", CLASSIFIERS)
def test_a_frame_with_named_labels_gives_what_a_runs_arrays_give(text):
    classifier = make("classifier", text)
    pipeline = make_pipeline(StandardScaler(), clone(classifier)).set_output(transform="pandas")
    pipeline.fit(FRAME, pd.Series(STATES[CODES]))
    scaled = StandardScaler().fit_transform(X)
    expected = STATES[classifier.fit(scaled, CODES).predict(scaled)]
    np.testing.assert_array_equal(pipeline.predict(FRAME), expected)
    with pytest.raises(ValueError, match="must be in the same order"):
        pipeline[-1].predict(FRAME.iloc[:, ::-1])


@pytest.mark.parametrize("text", SELECTORS)
def test_a_selector_hands_on_the_chosen_columns_by_name(text):
    selector = make("selector", text)
    pipeline = make_pipeline(clone(selector), make("classifier", "lda"))
    pipeline.set_output(transform="pandas").fit(FRAME, pd.Series(STATES[CODES]))
    chosen = FRAME.loc[:, selector.fit(X, CODES).support_]
    pd.testing.assert_frame_equal(pipeline[0].transform(FRAME), chosen)
    assert list(pipeline[-1].feature_names_in_) == list(chosen)


def test_argmax_names_the_likeliest_column_of_a_frame():
    frame = pd.DataFrame(np.eye(3)[CODES] * 0.7 + 0.1, columns=STATES)
    labels = STATES[CODES]
    assert make("classifier", "argmax").fit(frame, labels).score(frame, labels) == 1
