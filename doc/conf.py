"""Build with ``sphinx-build -W doc doc/_build/html``. Nothing here needs a network."""

import re
import warnings

import sklearn_pairboot

project = "sklearn_pairboot"
author = "the sklearn_pairboot developers"
copyright = author
release = sklearn_pairboot.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
default_role = "literal"

html_theme = "furo"
html_title = f"{project} {release}"

myst_enable_extensions = ["colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Methods are documented in place, so their summary tables need no pages of their own.
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

# Examples print their diagnostics in the report, so the warning would only repeat them.
warnings.simplefilter("ignore", sklearn_pairboot.PairbootWarning)


def skip_routing(app, what, name, obj, skip, options):
    # scikit-learn writes these, with links into its own manual that cannot resolve offline.
    return True if re.fullmatch(r"get_metadata_routing|set_\w+_request", name) else None


def escape_shapes(app, what, name, obj, options, lines):
    # In a shape such as (n, len(results_)), reStructuredText would read a link to "results".
    lines[:] = [re.sub(r"(len\(\w+)_\)", r"\1\\_)", line) for line in lines]


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("autodoc-process-docstring", escape_shapes)
