"""From the cost of a mistake to a model with a certified expected cost.

Names load on first use, so a program pays only for the parts that it touches. `__init__.pyi` lists
them, for this loader and for type checkers.
"""

from pkgutil import iter_modules

import lazy_loader

from fastuml import _kernels  # noqa: F401 (in an unbuilt tree, this says how to build it)
from fastuml._formats.names import serve_moved_modules

__version__ = "0.2.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# A star import leaves the subpackages out, since some need an optional dependency.
__all__ = sorted(set(_names) - {module.name for module in iter_modules(__path__)})

serve_moved_modules()
