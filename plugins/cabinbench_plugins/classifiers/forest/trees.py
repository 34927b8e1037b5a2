"""Growing and reading Gini trees on binned columns.

A tree is two arrays. A row of `nodes` holds a column, the set of its bins that go left (a bit
each), and the number of the left child, which the right child follows. In a leaf the column is
-1, and the last number is a row of `leaves`, the class shares.

Indices are cast to unsigned in the inner loops, which skips Numba's test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, njit, uint64 as u
from numba.cpython.unsafe import numbers

from .bins import N_BINS

kernel = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(inline="always", error_model="numpy")
lowest_bit: Any = numbers.trailing_zeros

# A training row travels as one word: its number, then its class, then how often it was drawn.
ROW, CLASS_SHIFT, CLASS, DRAWS_SHIFT, MAX_DRAWS = 0xFFFFFFFF, 32, 0xFFFF, 48, 0x7FFF
LEAF = -1


class Rules(NamedTuple):
    n_classes: int
    max_features: int
    max_depth: int
    min_leaf: int


@kernel
def grow(
    codes: np.ndarray,
    y: np.ndarray,
    draws: np.ndarray,
    seed: int,
    columns: np.ndarray,
    rules: Rules,
    held_codes: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Grow one tree on `columns`, from rows drawn `draws` times each.

    Any rows of `held_codes` go down the tree as it grows, and their leaves are added to `votes`.
    Branches that none of them reaches are then never grown. This changes no vote, because a
    node's random numbers depend only on the path to it.
    """
    bag, queries = _bag(y, draws), np.arange(held_codes.shape[1])
    nodes = np.empty((2 * len(bag), 3), np.int64)
    leaves = np.empty((rules.n_classes + len(bag) // 2 + 1, rules.n_classes), np.float32)
    leaves[: rules.n_classes] = np.eye(rules.n_classes)  # all pure leaves share these
    n_nodes, n_leaves = 1, rules.n_classes

    scratch = np.empty(max(len(bag), len(queries)), np.int64)
    histogram = np.zeros(rules.n_classes * N_BINS, np.int32)
    total, left = np.zeros(rules.n_classes, np.int64), np.zeros(rules.n_classes, np.int64)
    present, shuffled = np.zeros(rules.n_classes + 1, np.int64), columns.copy()

    waiting = [(0, 0, seed, 0, len(bag), 0, len(queries))]
    while waiting:
        node, depth, state, start, end, first, last = waiting.pop()
        if first == last and len(queries):
            continue
        size, n_present = _count(bag, start, end, total, present)

        column, goes_left, best = LEAF, 0, 0.0
        if n_present > 1 and depth < rules.max_depth and size >= 2 * rules.min_leaf:
            for i in range(len(shuffled)):
                shuffled[i] = columns[i]
            for tried in range(len(shuffled)):
                if tried >= rules.max_features and column != LEAF:
                    break
                state = _next(state)
                candidate = _draw_column(shuffled, tried, state)
                occupied = _fill(histogram, codes, candidate, bag, start, end)
                purity, bins = _best_cut(
                    histogram, occupied, total, left, present, n_present, size, rules.min_leaf
                )
                if purity > best:
                    column, goes_left, best = candidate, bins, purity

        if column == LEAF:
            leaf = present[0]
            if n_present > 1:
                leaf, n_leaves = n_leaves, n_leaves + 1
                for k in range(rules.n_classes):
                    leaves[leaf, k] = total[k] / size
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = LEAF, 0, leaf
            for i in range(first, last):
                for j in range(n_present):
                    votes[u(queries[u(i)]), u(present[j])] += leaves[u(leaf), u(present[j])]
            continue

        nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, goes_left, n_nodes
        middle = _partition(bag, start, end, codes, column, goes_left, scratch)
        split = _partition(queries, first, last, held_codes, column, goes_left, scratch)
        waiting.append((n_nodes + 1, depth + 1, _mix(state + 1), middle, end, split, last))
        waiting.append((n_nodes, depth + 1, _mix(state + 2), start, middle, first, split))
        n_nodes += 2
    return nodes[:n_nodes].copy(), leaves[:n_leaves].copy()


@inlined
def _bag(y: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Pack each drawn row into one word."""
    bag, size = np.empty(len(y), np.int64), 0
    for row in range(len(y)):
        bag[u(size)] = row | y[row] << CLASS_SHIFT | int64(draws[row]) << DRAWS_SHIFT
        size += draws[row] > 0
    return bag[:size]


@inlined
def _count(
    bag: np.ndarray, start: int, end: int, total: np.ndarray, present: np.ndarray
) -> tuple[int, int]:
    """Sum the draws by class, and list the classes present. Return how many draws and classes."""
    for k in range(len(total)):
        total[k] = 0
    for i in range(start, end):
        total[u(bag[u(i)] >> CLASS_SHIFT & CLASS)] += bag[u(i)] >> DRAWS_SHIFT
    size = n_present = 0
    for k in range(len(total)):
        present[u(n_present)] = k
        n_present += total[k] > 0
        size += total[k]
    return size, n_present


@inlined
def _fill(
    histogram: np.ndarray, codes: np.ndarray, column: int, bag: np.ndarray, start: int, end: int
) -> int:
    """Sum the draws by class and bin. Gives the set of occupied bins."""
    occupied = 0
    for i in range(start, end):
        item = bag[u(i)]
        code = int64(codes[u(column), u(item & ROW)])
        histogram[u((item >> CLASS_SHIFT & CLASS) * N_BINS + code)] += item >> DRAWS_SHIFT
        occupied |= 1 << code
    return occupied


@inlined
def _best_cut(
    histogram: np.ndarray,
    occupied: int,
    total: np.ndarray,
    left: np.ndarray,
    present: np.ndarray,
    n_present: int,
    size: int,
    min_leaf: int,
) -> tuple[float, int]:
    """Return the best cut's purity (0 if there is none) and left bins, and empty the histogram.

    Purity is the sum over both sides of Σ count² / size; the purest cut has the least Gini.
    """
    best, choice = 0.0, 0  # the left side's size, last bin and sweep, in one register
    # Where values are missing, a first sweep skips their bin and so leaves them on the right.
    for skip in range(occupied & 1, -1, -1):
        for j in range(n_present):
            left[u(present[j])] = 0
        rest, n_left = occupied & ~skip, 0
        while rest:
            code = lowest_bit(rest)
            rest &= rest - 1
            squares_left = squares_right = 0
            for j in range(n_present):
                k = present[j]
                count = histogram[u(k * N_BINS + code)]
                histogram[u(k * N_BINS + code)] = count * skip
                so_far = left[u(k)] + count
                left[u(k)] = so_far
                n_left += count
                squares_left += so_far * so_far
                squares_right += (total[u(k)] - so_far) * (total[u(k)] - so_far)
            n_right = size - n_left
            purity = squares_left / n_left + squares_right / n_right
            if (purity > best) & (min(n_left, n_right) >= min_leaf):
                best, choice = purity, n_left << 7 | code << 1 | skip

    best_left, best_bin, best_skip = choice >> 7, choice >> 1 & 63, choice & 1
    best_rest = occupied & -2 << best_bin

    # Empty bins go to the nearer side, and missing values, if none was seen, to the larger.
    last = (best_bin + lowest_bit(best_rest)) // 2 if best_bin and best_rest else best_bin
    missing_right = best_skip if occupied & 1 else int(2 * best_left < size)
    return best, ((2 << last) - 1) & ~missing_right


@inlined
def _partition(
    items: np.ndarray,
    start: int,
    end: int,
    codes: np.ndarray,
    column: int,
    goes_left: int,
    scratch: np.ndarray,
) -> int:
    """Move the rows that go left to the front, without a branch to mispredict."""
    middle, n_right = start, 0
    for i in range(start, end):
        item = items[u(i)]
        is_left = goes_left >> int64(codes[u(column), u(item & ROW)]) & 1
        items[u(middle)] = scratch[u(n_right)] = item
        middle += is_left
        n_right += 1 - is_left
    for i in range(n_right):
        items[u(middle + i)] = scratch[i]
    return middle


@inlined
def _draw_column(shuffled: np.ndarray, drawn: int, state: int) -> int:
    """Draw a column that was not drawn before, by one swap of a Fisher-Yates shuffle."""
    pick = drawn + ((state >> 33 & 0x7FFFFFFF) * (len(shuffled) - drawn) >> 31)
    column = shuffled[u(pick)]
    shuffled[u(pick)] = shuffled[drawn]
    return column


@inlined
def _next(state: int) -> int:
    """Knuth's 64-bit linear congruential generator."""
    return int(int64(u(state) * u(6364136223846793005) + u(1442695040888963407)))


@inlined
def _mix(state: int) -> int:
    """Scramble a state, to seed a child node's random numbers."""
    state = _next(state ^ state >> 31)
    return _next(state ^ state >> 29)


@kernel
def held_out_votes(
    codes: np.ndarray,
    y: np.ndarray,
    draws: np.ndarray,
    seeds: np.ndarray,
    columns: np.ndarray,
    rules: Rules,
    held_codes: np.ndarray,
) -> np.ndarray:
    """Grow a tree for each draw and seed, and sum their votes on the held rows. None is kept."""
    votes = np.zeros((held_codes.shape[1], rules.n_classes))
    for tree in range(len(seeds)):
        grow(codes, y, draws[tree], seeds[tree], columns, rules, held_codes, votes)
    return votes


@kernel
def find_leaves(nodes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return each row's leaf. Eight rows descend together, so that their memory reads overlap."""
    at = np.zeros(codes.shape[1], np.int64)
    for start in range(0, len(at), 8):
        moving = True
        while moving:
            moving = False
            for row in range(start, min(start + 8, len(at))):
                node = u(at[u(row)])
                column, goes_left, child = nodes[node, 0], nodes[node, 1], nodes[node, 2]
                child += ~goes_left >> int64(codes[u(max(column, 0)), u(row)]) & 1
                at[u(row)] = at[u(row)] if column == LEAF else child
                moving |= column != LEAF
    for row in range(len(at)):
        at[row] = nodes[u(at[row]), 2]
    return at


def is_sound(nodes: np.ndarray, leaves: int, columns: int) -> bool:
    """Whether every node names a column and two later nodes, or else a leaf."""
    column, _, child = nodes.T
    at = np.arange(len(nodes))
    splits = (column >= 0) & (column < columns) & (child > at) & (child < len(nodes) - 1)
    ends = (column == LEAF) & (child >= 0) & (child < leaves)
    return (
        len(nodes) > 0 and columns > 0 and nodes.dtype == np.int64 and bool((splits | ends).all())
    )
