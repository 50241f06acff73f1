# cython: boundscheck=False, wraparound=False, initializedcheck=False, auto_pickle=False
"""Score rows of features with boosted trees."""

cimport cython
from libc.math cimport exp, round
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    _LANES = 8  # rows that go down a tree together, so that their loads overlap
    _ROUND = 20  # trees, after which rows that are surely not content get no more trees
    _SURELY_NOT_CONTENT = -3500  # thousandths of log-odds

cdef struct Split:
    int32_t feature
    float threshold


@cython.final
cdef class Forest:
    """Full binary trees of one depth, each stored level by level: node i has children 2i + 1 and 2i + 2."""

    cdef const Split[:, ::1] _splits
    cdef const int32_t[:, ::1] _leaves  # thousandths of log-odds, so that sums are exact
    cdef int _depth
    cdef readonly Py_ssize_t columns  # how many the trees read

    def __cinit__(self, weights):
        features, leaves = np.array(weights["features"], np.int32), np.array(weights["leaves"], np.int32)
        trees, count = features.shape
        if leaves.shape != (trees, count + 1) or count & (count + 1) or features.min() < 0:
            raise ValueError("These weights are not full binary trees.")
        splits = np.empty((trees, count), [("feature", np.int32), ("threshold", np.float32)])
        splits["feature"], splits["threshold"] = features, weights["thresholds"]
        self._splits, self._leaves = splits, leaves
        self._depth, self.columns = count.bit_length(), features.max() + 1

    def scores(self, const float[:, :] rows not None):
        """Each row's probability, to six places, since processors differ in the last bit of exp."""
        if rows.shape[1] < self.columns or rows.shape[1] > 1 and rows.strides[1] != sizeof(float):
            raise ValueError(f"The trees need rows of {self.columns} adjacent features.")
        cdef Py_ssize_t count = rows.shape[0], trees = self._splits.shape[0], first = 0, remaining, at, start
        cdef double[::1] totals = np.zeros(count)
        cdef Py_ssize_t[::1] active = np.arange(count)
        while count and first < trees:
            remaining = 0
            for start in range(0, count, _LANES):
                self._descend(rows, &active[start], min(count - start, _LANES), first, &totals[0])
                for at in range(start, min(count, start + _LANES)):
                    active[remaining] = active[at]
                    remaining += totals[active[at]] > _SURELY_NOT_CONTENT
            count, first = remaining, first + _ROUND
        for at in range(rows.shape[0]):
            totals[at] = (round(1e6 / (1 + exp(-totals[at] / 1000))) + 1) / 1e6
        return totals.base

    cdef void _descend(
        self, const float[:, :] rows, Py_ssize_t* numbers, int count, Py_ssize_t first, double* totals
    ) noexcept:
        """Add one round of trees, from `first`, to the totals of up to _LANES rows."""
        cdef const float* row[_LANES]
        cdef size_t node[_LANES]
        cdef long sums[_LANES]
        cdef const Split* splits
        cdef const Split* split
        cdef Py_ssize_t tree, inner_nodes = self._splits.shape[1]
        cdef int lane, level
        for lane in range(_LANES):
            row[lane], sums[lane] = &rows[numbers[min(lane, count - 1)], 0], 0
        for tree in range(first, min(first + _ROUND, self._splits.shape[0])):
            splits = &self._splits[tree, 0]
            for lane in range(_LANES):
                node[lane] = 0
            for level in range(self._depth):
                for lane in range(_LANES):
                    split = splits + node[lane]
                    node[lane] = 2 * node[lane] + 1 + (row[lane][split.feature] > split.threshold)
            for lane in range(_LANES):
                sums[lane] += self._leaves[tree, node[lane] - inner_nodes]
        for lane in range(count):
            totals[numbers[lane]] += sums[lane]
