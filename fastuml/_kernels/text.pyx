"""Terms and their counts, from Python strings that are read in place.

A `Batch` holds documents. A `Scanner` copies them, a block at a time, into lowercase UTF-8 with a
space for every separator, cuts that into terms and gives each term a number, from `Terms` or from
its hash. `count_rows` then turns each document's numbers into one sorted CSR row.

Words of memory are read little-endian, and a read may pass the end of a term by up to PADDING.
"""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from cpython.unicode cimport (
    PyUnicode_DATA, PyUnicode_DecodeUTF8, PyUnicode_GET_LENGTH, PyUnicode_KIND
)
from libc.math cimport logf, sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cimport cython

from fastuml._kernels.compiler cimport prefetch

import os


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    str PyUnicode_FromKindAndData(int kind, const void* characters, Py_ssize_t length)


cdef extern from * nogil:
    """
    #if defined(_MSC_VER)
    #include <intrin.h>
    #define fastuml_high_product(a, b) __umulh(a, b)
    #else
    #define fastuml_high_product(a, b) ((uint64_t) (((__uint128_t) (a) * (b)) >> 64))
    #endif
    """
    uint64_t high_product "fastuml_high_product"(uint64_t a, uint64_t b)


cdef enum:
    PADDING = 32
    SPACE = 32

cdef enum Analyzer:
    WORD
    CHAR_WB
    CHAR

include "text/terms.pxi"
include "text/folding.pxi"
include "text/scanner.pxi"
include "text/sorting.pxi"
include "text/weighting.pxi"
