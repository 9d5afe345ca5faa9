"""Products with a matrix S for least squares, summed in float64 whatever S holds.

A sparse S is the three arrays of CSR, with no repeated entries.
"""

from cython cimport view

from fastuml._kernels.types cimport index, real

ctypedef fused stored:
    float
    double


def normal_product(
    const double[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    const double[::1] roots,
    double shift,
    const double[::1] vector,
    double[::1] out,
):
    """Add ``Sᵀu`` to `out`, for ``u = S·vector − shift·roots``, in one pass; return roots·u."""
    cdef Py_ssize_t i, e, start, stop
    cdef double u, total = 0
    with nogil:
        for i in range(roots.shape[0]):
            start, stop = indptr[i], indptr[i + 1]
            u = -shift * roots[i]
            for e in range(start, stop):
                u += data[e] * vector[indices[e]]
            total += roots[i] * u
            for e in range(start, stop):
                out[indices[e]] += u * data[e]
    return total


def add_squares(
    const double[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    const double[::1] weights,
    double[::1] out,
):
    """Add ``weights @ S²`` to `out`."""
    cdef Py_ssize_t i, e
    cdef double weight
    with nogil:
        for i in range(weights.shape[0]):
            if (weight := weights[i]) != 0:
                for e in range(indptr[i], indptr[i + 1]):
                    out[indices[e]] += weight * data[e] * data[e]


def add_half_gram(
    const double[::1] data, const index[::1] indices, const index[::1] indptr, double[:, ::1] out
):
    """Add to `out` an H with ``H + Hᵀ = SᵀS``: each pair of a row's entries is visited once."""
    cdef Py_ssize_t i, e, f, stop
    cdef double value
    cdef double* line
    with nogil:
        for i in range(indptr.shape[0] - 1):
            stop = indptr[i + 1]
            for e in range(indptr[i], stop):
                value, line = data[e], &out[indices[e], 0]
                line[indices[e]] += 0.5 * value * value
                for f in range(e + 1, stop):
                    line[indices[f]] += value * data[f]


def merge_grams(
    const double[:, :] first, const double[:, :] second, const double[::1] gap, double[:, ::1] out
):
    """Write ``first + second + gap·gapᵀ``, in one pass."""
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(gap.shape[0]):
            for j in range(gap.shape[0]):
                out[i, j] = first[i, j] + second[i, j] + gap[i] * gap[j]


def centre_rows(
    const real[:, ::1] X,
    const Py_ssize_t[:] rows,
    const double[::1] roots,
    const double[::1] mean,
    stored[:, ::1] out,
):
    """Write ``roots·(X[rows] − mean)``."""
    cdef Py_ssize_t i, j
    cdef double root
    cdef const real* row
    cdef const double* means = &mean[0]
    cdef stored* line
    with nogil:
        for i in range(rows.shape[0]):
            row, root, line = &X[rows[i], 0], roots[i], &out[i, 0]
            for j in range(X.shape[1]):
                line[j] = <stored> (root * (row[j] - means[j]))


def centre_columns(
    const real[::1, :] X,
    const Py_ssize_t[:] rows,
    const double[::1] roots,
    const double[::1] mean,
    stored[::1, :] out,
):
    """`centre_rows` in Fortran order, which is a data frame's."""
    cdef Py_ssize_t i, j
    cdef const real* column
    cdef stored* line
    with nogil:
        for j in range(X.shape[1]):
            column, line = &X[0, j], &out[0, j]
            for i in range(rows.shape[0]):
                line[i] = <stored> (roots[i] * (column[rows[i]] - mean[j]))


def times(const real[:, ::view.contiguous] X, const double[::1] vector, double[::1] out):
    """Write ``X @ vector``. BLAS would sum float32 in float32, or need a copy."""
    cdef Py_ssize_t i, j
    cdef double total
    cdef const real* row
    cdef const double* factors = &vector[0]
    with nogil:
        for i in range(X.shape[0]):
            row, total = &X[i, 0], 0
            for j in range(X.shape[1]):
                total += row[j] * factors[j]
            out[i] = total


def sparse_times(
    const real[::1] data,
    const index[::1] indices,
    const index[::1] indptr,
    const double[::1] vector,
    double[::1] out,
):
    """Write ``S @ vector``. S need not have been checked: a bad one raises ValueError."""
    cdef Py_ssize_t i, e, last, start, stop
    cdef size_t column, other, width = vector.shape[0]
    cdef double total
    if indptr.shape[0] != out.shape[0] + 1 or indices.shape[0] != data.shape[0] or indptr[0]:
        raise ValueError
    with nogil:
        for i in range(out.shape[0]):
            start, stop, total = indptr[i], indptr[i + 1], 0
            if not start <= stop <= data.shape[0]:
                raise ValueError
            for e in range(start, stop, 2):  # one entry at a time is bound by the branches
                last = min(e + 1, stop - 1)
                column, other = indices[e], indices[last]
                if max(column, other) >= width:
                    raise ValueError
                total += data[e] * vector[column] + (last - e) * data[last] * vector[other]
            out[i] = total


def project(
    const real[:, ::view.contiguous] X,
    const Py_ssize_t[:] rows,
    const double[::1] vector,
    double[::1] out,
):
    """Add ``vector @ X[rows]`` to `out`."""
    cdef Py_ssize_t i, j
    cdef double factor
    cdef const real* row
    cdef double* totals = &out[0]
    with nogil:
        for i in range(rows.shape[0]):
            row, factor = &X[rows[i], 0], vector[i]
            for j in range(X.shape[1]):
                totals[j] += factor * row[j]


def project_residuals(
    const float[:, ::1] X,
    const Py_ssize_t[:] rows,
    const double[::1] roots,
    const double[::1] mean,
    const double[:] y,
    const double[::1] coef,
    double[::1] out,
):
    """Add ``Aᵀ(y − A·coef)`` to `out`, for ``A = roots·(X[rows] − mean)``, in one pass."""
    cdef Py_ssize_t i, j, width = X.shape[1]
    cdef double fitted, factor
    cdef const float* row
    cdef const double* centre = &mean[0]
    cdef const double* weights = &coef[0]
    cdef double* totals = &out[0]
    with nogil:
        for i in range(rows.shape[0]):
            row, fitted = &X[rows[i], 0], 0
            for j in range(width):
                fitted += (row[j] - centre[j]) * weights[j]
            factor = roots[i] * (y[i] - roots[i] * fitted)
            for j in range(width):
                totals[j] += factor * (row[j] - centre[j])
