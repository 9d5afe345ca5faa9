"""Build the Cython kernels. Everything else about the package is in pyproject.toml."""

import copy
import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("fastuml/_kernels")

# Arithmetic-bound modules. Their sums may be reordered so that they vectorise, and on x86-64 each
# is compiled twice; fastuml/_kernels/__init__.py picks one. The others keep strict IEEE order.
VECTORISED = {
    "bayes",
    "chain",
    "dual",
    "gate",
    "greedy",
    "lasso",
    "products",
    "rows",
    "sgd",
    "trees",
}
# On macOS, ARCHFLAGS may add or substitute ARM, whose compiler refuses the flags for AVX2.
TARGETS_ARM = "arm64" in os.environ.get("ARCHFLAGS", "")
IS_X86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64")) and not TARGETS_ARM
BUILDS = ["portable", "avx2"] if IS_X86_64 else ["portable"]

REORDER = ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math", "-ffp-contract=fast"]
GCC_FLAGS = {
    "always": ["-O3", "-g0", "-fno-math-errno", "-fno-wrapv"],
    "_kernels": ["-ffp-contract=off"],
    "portable": REORDER,
    "avx2": [*REORDER, "-mavx2", "-mfma"],
}
# MSVC reorders sums only under /fp:fast, which would also let it drop the checks for NaN.
MSVC_FLAGS = {"always": ["/O2"], "_kernels": [], "portable": [], "avx2": ["/arch:AVX2"]}

# FASTUML_CHECKED=1 checks every index, and adds AddressSanitizer and UBSan. See .ci/sanitize.
CHECKED = bool(os.environ.get("FASTUML_CHECKED"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g1"]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "wraparound": False,
    "initializedcheck": CHECKED,
    "cdivision": True,
    "auto_pickle": False,
}


class BuildKernels(build_ext):
    """Compile in parallel, with the flags that suit the compiler and each module's folder."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, ext):
        folder = ext.name.split(".")[-2]
        flags = MSVC_FLAGS if self.compiler.compiler_type == "msvc" else GCC_FLAGS
        ext.extra_compile_args = flags["always"] + flags[folder]
        if CHECKED:
            ext.extra_compile_args += SANITIZERS
            ext.extra_link_args = SANITIZERS
        # Two builds of one C file must not share an object file.
        command = copy.copy(self)
        command.build_temp = os.path.join(self.build_temp, folder)
        build_ext.build_extension(command, ext)


def extensions():
    # FASTUML_BUILD_ONLY="sgd rows" rebuilds just those modules, for quick work on a kernel.
    only = os.environ.get("FASTUML_BUILD_ONLY", "").split()
    sources = [p.as_posix() for p in sorted(KERNELS.glob("*.pyx")) if not only or p.stem in only]
    for module in cythonize(sources, build_dir="build/cython", compiler_directives=DIRECTIVES):
        package, _, name = module.name.rpartition(".")
        if name in VECTORISED:
            yield from (Extension(f"{package}.{build}.{name}", module.sources) for build in BUILDS)
        else:
            yield module


setup(ext_modules=list(extensions()), cmdclass={"build_ext": BuildKernels})
