"""Sphinx settings: ``sphinx-build -W docs site``."""

import inspect
from importlib import import_module

from sphinx_gallery.sorting import ExplicitOrder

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
html_static_path = ["_static"]
html_css_files = ["output.css"]
smartquotes = False

autodoc_typehints = "none"
numpydoc_show_class_members = False
# Every check but these: the summary shares the line of the quotes, and a method needs no extended
# summary, See Also or Examples.
numpydoc_validation_checks = {"all", "GL01", "ES01", "SA01", "EX01"}
strip_signature_backslash = True  # or `coef_` loses its underscore

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py",
    "within_subsection_order": ExplicitOrder(
        ["quickstart.py", "lending.py", "forecast_demand.py", "*"]
    ),
    "capture_repr": (),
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


def own_names(package: str) -> dict[str, list[str]]:
    """The public names, but for those that have their page under another public package."""
    module, names = import_module(package), {"Functions": [], "Classes": []}
    for name in module.__all__:
        member = getattr(module, name)
        if member.__module__.startswith((package, "fastuml._")):
            names["Classes" if inspect.isclass(member) else "Functions"].append(name)
    return names


autosummary_context = {"own_methods": own_methods, "own_names": own_names}
suppress_warnings = ["config.cache"]  # the functions above cannot be pickled
