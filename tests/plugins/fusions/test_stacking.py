import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from cabinbench import Blocks, Classifier, Context, InputError, Model, make, score
from cabinbench.contracts.report import Report
from cabinbench_plugins.classifiers.gpc import Gpc
from cabinbench_plugins.classifiers.svm import Svm
from cabinbench_plugins.fusions.stacking import Stacking

SUBJECTS = np.arange(200) // 20
CONTEXT = Context(subjects=SUBJECTS, groupings=(SUBJECTS,))


def study(classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=200)
    face, vehicle = (rng.normal(size=(200, width)) + 0.4 * y[:, None] for width in (32, 4))
    return Blocks.of(face=face, vehicle=vehicle), y


@pytest.mark.parametrize("classes", [2, 3])
def test_training_rows_are_out_of_fold_and_new_rows_get_the_mean_of_the_fold_models(classes):
    (blocks, y), (new, _) = study(classes), study(classes, seed=1)
    X, splits = blocks.matrix, CONTEXT.splits(y, 5)
    stack = make("fusion", "stacking")
    training = np.hsplit(stack.fit_transform(blocks, y, CONTEXT), 5)
    test = np.hsplit(stack.transform(new), 5)

    plain = [GaussianNB(), DecisionTreeClassifier(random_state=0), LogisticRegression(), Gpc()]
    for model, known, unknown in zip(plain, training[1:], test[1:], strict=True):
        expected = cross_val_predict(model, X, y, cv=splits, method="predict_proba")
        np.testing.assert_allclose(known, expected, atol=1e-6)
        fits = [clone(model).fit(X[train], y[train]) for train, _ in splits]
        mean = np.mean([fit.predict_proba(new.matrix) for fit in fits], axis=0)
        np.testing.assert_allclose(unknown, mean, atol=1e-6)

    # cross_val_predict cannot hand the SVM the subjects for its own inner splits.
    fits = [Svm(probability=True).fit(X[rows], y[rows], CONTEXT.take(rows)) for rows, _ in splits]
    for fit, (_, held) in zip(fits, splits):
        np.testing.assert_allclose(training[0][held], fit.predict_proba(X[held]))
    np.testing.assert_allclose(test[0], np.mean([f.predict_proba(new.matrix) for f in fits], 0))


def test_36_columns_become_10():
    blocks, y = study()
    stack = Stacking().fit(blocks, y, Context(classes=("other", "angry")))
    assert blocks.matrix.shape == (200, 36)
    assert stack.transform(blocks).shape == (200, 10)
    assert len(set(stack.get_feature_names_out())) == 10
    assert stack.get_feature_names_out()[:2] == ["concat.Svm.other", "concat.Svm.angry"]


@pytest.mark.parametrize(
    ("tp", "fp", "fn", "tn", "accuracy", "f1"),
    [(191, 45, 13, 951, 0.9517, 0.8682), (198, 16, 6, 980, 0.9817, 0.9474)],
)
def test_the_studys_confusion_matrices_give_its_scores(tp, fp, fn, tn, accuracy, f1):
    counts = np.array([[tn, fp], [fn, tp]])
    assert score("accuracy", counts) == pytest.approx(accuracy, abs=5e-5)
    assert score("f1", counts, positive=1) == pytest.approx(f1, abs=5e-5)


class Recogniser(Classifier):
    """Answers class 1 for a subject that it was trained on; the first column is the subject."""

    def fit(self, X, y, context):
        np.testing.assert_array_equal(X[:, 0], context.subjects)
        self.classes_, self.known_ = np.unique(y), X[:, 0]
        return self

    def predict_proba(self, X):
        return np.eye(2)[np.isin(X[:, 0], self.known_).astype(int)]


def test_no_training_row_is_judged_by_a_model_that_saw_its_subject():
    blocks, y = Blocks.of(who=SUBJECTS[:, None] * 1.0), np.arange(200) % 2
    stack = Stacking(estimators=Recogniser())
    assert not stack.fit_transform(blocks, y, CONTEXT)[:, 1].any()
    np.testing.assert_allclose(stack.transform(blocks)[:, 1], 4 / 5)


def test_per_block_a_missing_modality_gives_the_class_shares():
    blocks, y = study(3)
    blocks.matrix[:50, 32:] = np.nan
    stack = make("fusion", "stacking[per=block,estimators=[svm,logistic[C=0.1],logistic]]")
    for columns in (stack.fit_transform(blocks, y, CONTEXT), stack.transform(blocks)):
        assert columns.shape == (200, len(set(stack.get_feature_names_out()))) == (200, 18)
        np.testing.assert_allclose(columns[:50, 9:], np.tile(np.bincount(y) / 200, (50, 3)))
        assert ((columns > 0) & (columns < 1)).all()


def test_a_class_of_one_subject_and_a_class_of_none():
    blocks, y = study()
    y[SUBJECTS == 0] = 3
    blocks.matrix[::3, 32:] = np.nan
    columns = Stacking().fit_transform(blocks, y, CONTEXT)
    assert columns.shape == (200, 15)
    assert not columns[SUBJECTS == 0, 2::3].any()
    assert set(Model("argmax").fit(columns, y).predict(columns)) <= {0, 1, 3}


def test_the_result_says_when_kernels_are_approximated():
    context = Context(report=Report([]))
    Stacking(estimators=["svm[exact_rows=99]", "gpc[exact_rows=99]"]).fit(*study(), context)
    assert [note.split(":")[0] for note in context.report.notes] == ["svm", "gpc"]


@pytest.mark.parametrize("options", [{"estimators": []}, {"estimators": None}, {"folds": 1}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(InputError, match=r"at least|equal to 2|take features"):
        Stacking(**options).fit(*study())
