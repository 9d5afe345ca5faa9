"""Gradient boosting on histograms. Which features to try, and when to stop, are the caller's.

A feature's values are bytes, called bins, of which bin 0 is a gap. Rows go in blocks of `BLOCK`,
and an array over rows is padded to whole blocks, so that the loops over a block vectorise.
"""

cimport cython
from cpython.buffer cimport PyBUF_CONTIG, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabsf, isnan
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastuml._kernels.compiler cimport keep_in_order
from fastuml._kernels.types cimport index, mix, real

import numpy as np

cpdef enum:
    BLOCK = 256
    GROUP = 4  # features that one pass over the rows adds to histograms
    MAX_CUTS = 254
    MAX_LEAVES = 256

include "trees/bins.pxi"
include "trees/forest.pxi"
include "trees/losses.pxi"
include "trees/booster.pxi"
include "trees/histograms.pxi"
include "trees/sample.pxi"
include "trees/grower.pxi"
