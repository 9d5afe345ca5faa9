"""Naive Bayes: statistics from rows, weights from statistics, and scores from weights.

Tables are (classes, features). Tables of statistics are in C order, and weights in Fortran order.
"""

from libc.math cimport INFINITY, M_LN2, fabs, fabsf, log
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastuml._kernels.compiler cimport keep_in_order, prefetch
from fastuml._kernels.rows cimport Rows, Weights, argmax, highest
from fastuml._kernels.types cimport real

import numpy as np

include "bayes/statistics.pxi"
include "bayes/weights.pxi"
include "bayes/scores.pxi"
include "bayes/screening.pxi"
include "bayes/smoothing_path.pxi"
