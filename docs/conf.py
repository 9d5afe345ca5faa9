"""Sphinx settings: ``sphinx-build -W docs site``."""

import inspect
from importlib import import_module

from fastuml import __version__

project = "fastuml"
release = __version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"  # `name` links to its API page if it has one, and is plain code otherwise
myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 3
html_theme = "furo"
html_title = f"fastuml {release}"
html_show_copyright = False

autodoc_typehints = "none"
autosummary_ignore_module_all = False
numpydoc_show_class_members = False
# Every check but these: the summary shares the line of the quotes, and a method needs no extended
# summary, See Also or Examples.
numpydoc_validation_checks = {"all", "GL01", "ES01", "SA01", "EX01"}
strip_signature_backslash = True  # or `coef_` loses its underscore

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "remove_config_comments": True,
    "reset_modules": ("matplotlib",),
}


def own_methods(path: str, methods: list[str]) -> list[str]:
    """Leave the methods that other libraries' base classes supply to their own manuals."""
    module, _, name = path.rpartition(".")
    members = {method: getattr(getattr(import_module(module), name), method) for method in methods}
    return [
        method
        for method, member in members.items()
        if not method.startswith("_")
        and member.__doc__
        and (inspect.getmodule(member) or inspect).__name__.startswith("fastuml")
    ]


autosummary_context = {"own_methods": own_methods}
suppress_warnings = ["config.cache"]  # the function above cannot be pickled
