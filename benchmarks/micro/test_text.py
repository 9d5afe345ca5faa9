import numpy as np
import pytest

from benchmarks import corpora
from fastuml._kernels.text import Batch, Scanner, SortedTerms, Terms, count_rows
from fastuml.text._alphabet import alphabet


def scanned(script, length=100):
    batch = Batch(iter(corpora.documents(50_000 // length, length, script)), 1 << 30, 0, None)
    scanner = Scanner(alphabet("word", True, True), 1, 1, 1, None, 0, True, Terms())
    return scanner, batch, scanner.scan(batch)


@pytest.mark.parametrize("script", corpora.SCRIPTS)
def test_scan(benchmark, script):
    scanner, batch, _ = scanned(script)
    benchmark(scanner.scan, batch)


def test_sort_terms(benchmark):
    terms = scanned("ascii")[0].terms
    benchmark(SortedTerms, [terms], np.empty(len(terms), np.int32))


@pytest.mark.parametrize("length", [10, 60, 1000])
def test_count_rows(benchmark, length):
    scanner, _, (numbers, starts) = scanned("ascii", length)
    benchmark(lambda: count_rows(numbers.copy(), starts.copy(), None, len(scanner.terms)))
