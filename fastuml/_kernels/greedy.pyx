"""The candidate loops of feature selection: one call scores many ways to change a subset."""

cimport cython
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy

from fastuml._kernels.types cimport mix

include "greedy/linear.pxi"
include "greedy/sweep.pxi"
include "greedy/bayes.pxi"
include "greedy/dense.pxi"
include "greedy/table.pxi"
