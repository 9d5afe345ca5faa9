"""Compiled kernels: arrays in, arrays out. They trust their input, which `fastuml._data` checks.

The arithmetic-bound modules are compiled once into each of the folders ``portable`` and ``avx2``.
One folder joins this package's search path, so ``from fastuml._kernels import rows`` finds the
build that suits the CPU. ``FASTUML_KERNELS=portable`` forces the portable one.
"""

import os
from importlib.machinery import PathFinder

try:
    from fastuml._kernels.cpu import has_avx2_and_fma
except ModuleNotFoundError as error:
    raise ImportError(
        f"fastuml's kernels are not built in {__path__[0]}. Run `pip install -e .` in the clone, "
        "or, to use an installed wheel, start Python from another folder."
    ) from error

_requested = os.environ.get("FASTUML_KERNELS") or "auto"
if _requested not in ("auto", "portable"):
    raise ImportError(f"FASTUML_KERNELS must be 'auto' or 'portable', not {_requested!r}.")

# A wheel for several processors, such as macOS's universal2, has only the portable build.
_has_avx2_build = PathFinder.find_spec("rows", [os.path.join(__path__[0], "avx2")]) is not None
BUILD = "avx2" if _requested == "auto" and _has_avx2_build and has_avx2_and_fma() else "portable"
__path__.append(os.path.join(__path__[0], BUILD))
