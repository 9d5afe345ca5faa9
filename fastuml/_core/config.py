"""What is installed, for bug reports and benchmarks."""

import platform
from importlib.metadata import version

from fastuml import __version__, _kernels

_DEPENDENCIES = ("numpy", "scipy", "scikit-learn", "numba", "joblib", "narwhals", "highspy")

__all__ = ["show_config"]


def show_config() -> None:
    """Print the versions in use, and which build of the kernels is active.

    Examples
    --------
    >>> show_config()
    fastuml ...
    kernels ...
    """
    facts = {
        "fastuml": __version__,
        "kernels": f"{_kernels.BUILD} ({_kernels.__path__[-1]})",
        "python": f"{platform.python_version()} on {platform.platform()}",
    } | {name: version(name) for name in _DEPENDENCIES}
    print("\n".join(f"{name:<13}{fact}" for name, fact in facts.items()))
