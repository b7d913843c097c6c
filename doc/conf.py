"""Build with ``sphinx-build -W doc doc/_build/html``. Nothing here needs a network."""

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
