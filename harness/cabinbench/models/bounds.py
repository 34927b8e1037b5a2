"""Checks of the arrays that compiled code indexes with, so that damage cannot crash the process."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cabinbench.errors import InputError


def check_bounds(value: Any) -> None:
    """Check every object within a loaded value: components by their `check_state`."""
    for part in objects_in(value):
        names = [cls.__name__ for cls in type(part).__mro__ if cls.__module__.startswith(COMPILED)]
        try:
            sound = all(CHECKS[name](part) for name in names if name in CHECKS)
            if hasattr(part, "check_state"):
                part.check_state()
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise _damaged(type(part).__name__, str(error)) from None
        if not sound:
            raise _damaged(type(part).__name__, "an index points outside its array")


def check_lightgbm_text(text: str) -> None:
    """Check the trees of a LightGBM model in its text form."""
    header, *trees = (
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in text.partition("end of trees")[0].split("\nTree=")
    )
    for tree in trees:
        left, right, columns = (
            np.array(tree[key].split(), dtype=int)
            for key in ("left_child", "right_child", "split_feature")
        )
        splits = int(tree["num_leaves"]) - 1
        children = np.array([left, right])  # leaves count down from -1
        if not (
            len(left) == len(columns) == splits
            and _within(children, splits, -splits - 1)
            and ((children < 0) | (children > np.arange(splits))).all()
            and _within(columns, int(header["max_feature_idx"]) + 1)
        ):
            raise _damaged("LightGBM model", "an index points outside its tree")


def _damaged(what: str, cause: str) -> InputError:
    return InputError(f"its {what} is damaged: {cause}")


def objects_in(value: Any) -> Iterator[Any]:
    """Yield every object that a value holds, at any depth, apart from arrays and containers."""
    waiting, seen = [value], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type) or type(part).__name__ == "function":
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple | set | frozenset | deque):
            waiting += part
        elif isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, np.ndarray):
            waiting += part.flat if part.dtype == object else ()
        else:
            waiting += getattr(part, "__dict__", {}).values()
            yield part


def _within(indices: np.ndarray, end: int, start: int = 0) -> bool:
    return bool(((indices >= start) & (indices < end)).all())


def _descends(splits: np.ndarray, *children: np.ndarray) -> bool:
    """Whether each split's children are later nodes, so that every walk ends in a leaf."""
    at = np.flatnonzero(splits)
    later = ((child[at] > at) & (child[at] < len(splits)) for child in children)
    return len(splits) > 0 and all(each.all() for each in later)


def _tree(tree: Any) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    splits = tree.children_left != -1
    return _descends(splits, tree.children_left, tree.children_right) and _within(
        tree.feature[splits], tree.n_features
    )


def _holder_of_trees(estimator: Any) -> bool:
    """An ensemble checks the width of its input once, and its trees then trust it."""
    held = vars(estimator).get("estimators_", [])
    members = [estimator, *(held.flat if isinstance(held, np.ndarray) else held)]
    trees = [member.tree_ for member in members if "tree_" in getattr(member, "__dict__", ())]
    widths = [tree.n_features for tree in trees if hasattr(tree, "n_features")]
    return all(width <= estimator.n_features_in_ for width in widths)


def _histogram_boosting(model: Any) -> bool:
    for nodes in (tree.nodes for trees in vars(model).get("_predictors", ()) for tree in trees):
        splits = nodes["is_leaf"] == 0
        if not _descends(splits, nodes["left"], nodes["right"]):
            return False
        if not _within(nodes["feature_idx"][splits], model.n_features_in_):
            return False
    return True


def _libsvm(svm: Any) -> bool:
    if "support_" not in vars(svm):
        return True
    count, classes = len(svm.support_), len(svm._n_support)
    pairs = classes * (classes - 1) // 2
    voting = hasattr(svm, "classes_")
    return (
        _within(svm.support_, svm.shape_fit_[0])
        and svm._dual_coef_.shape == (classes - 1, count)
        and svm._intercept_.shape == (pairs,)
        and (not voting or (svm._n_support.min() >= 0 and svm._n_support.sum() == count))
        and {len(svm._probA), len(svm._probB)} <= {0, pairs}
        and (
            svm.kernel == "precomputed" or svm.support_vectors_.shape == (count, svm.shape_fit_[1])
        )
    )


def _neighbours(knn: Any) -> bool:
    if "_y" not in vars(knn) or knn.outputs_2d_:
        return True
    rows = knn._fit_X.shape[0]
    return len(knn._y) == rows == knn.n_samples_fit_ and _within(knn._y, len(knn.classes_))


def _search_tree(tree: Any) -> bool:
    data, order, nodes, bounds = tree.get_arrays()
    at = np.arange(len(nodes))
    return (
        order.shape == (len(data),)
        and _within(order, len(data))
        and _within(np.r_[nodes["idx_start"], nodes["idx_end"]], len(data) + 1)
        and _descends(nodes["is_leaf"] == 0, 2 * at + 2)
        and bounds.shape
        == (2 if type(tree).__name__.startswith("KD") else 1, len(nodes), data.shape[1])
    )


def _compressed(matrix: Any) -> bool:
    matrix.check_format(full_check=True)
    return True


COMPILED = ("sklearn.", "scipy.sparse.")
# By the name of a class or of one of its bases, so that none of them need be imported.
CHECKS: dict[str, Callable[[Any], bool]] = {
    "Tree": _tree,
    "BaseEstimator": _holder_of_trees,
    "BaseHistGradientBoosting": _histogram_boosting,
    "BaseLibSVM": _libsvm,
    "KNeighborsClassifier": _neighbours,
    "RadiusNeighborsClassifier": _neighbours,
    "KDTree": _search_tree,
    "BallTree": _search_tree,
    "_cs_matrix": _compressed,
}
