"""Sphinx's settings for the manual. contributing.md has the command that builds it."""

import sys
from pathlib import Path

from jupyter_client import KernelManager

import caudate

sys.path.insert(0, str(Path(__file__).with_name("_ext")))

project, release = "caudate", caudate.__version__
author = "The caudate developers"

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    # From _ext/
    "mathml",
    "pages",
    "reference",
]
exclude_patterns = ["tutorials/*.ipynb", "**/.ipynb_checkpoints"]

# The syntax that GitHub renders too.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
smartquotes = False  # Docstrings quote Python's strings.

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600  # A cell may have to compile.
nb_merge_streams = True
# myst-nb has no setting for this, and without it each kernel warns that its traffic is in plain text.
KernelManager.transport_encryption.default_value = "auto"

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autosummary_generate = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "caudate"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False
copybutton_exclude = ".gp, .go"
copybutton_selector = ":not(.output) > div.highlight pre"
