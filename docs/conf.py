"""Sphinx's settings. Build with `python -m sphinx -EW docs build/manual`."""

import re
from pathlib import Path

import skbiascorr

project = "skbiascorr"
release = skbiascorr.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary"]
templates_path = exclude_patterns = ["_templates"]
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
smartquotes = False  # the docstrings quote values, which readers copy

myst_heading_anchors = 4  # as GitHub spells them, so that one link serves both
default_role = "py:obj"  # a name in backticks becomes a link, if the reference has it
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autosummary_ignore_module_all = False
numpydoc_show_class_members = False

# The sidebar. A page that is not named here is listed where its folder's "*" stands.
NAVIGATION = {
    "Guide": """error-models estimators results groups audits sampling questions
        review-and-planning evaluation plots inputs scale from-quapy-and-ppi *""",
    "Worked examples": "survey leaderboard",
    "Methods": """methods/estimates-and-intervals methods/probabilistic methods/natural-groups
        methods/drift-and-design methods/*""",
    "Benchmarks": "benchmarks/measures benchmarks/* benchmarks/data",
    "Reference": "api code-map",
}


def add_navigation(app, name, source):
    """Append the sidebar to the opening page, whose file thus stays plain Markdown."""
    if name != "index":
        return
    named = {"index", *" ".join(NAVIGATION.values()).split()}
    others = sorted(app.env.found_docs - named)
    for caption, entries in NAVIGATION.items():
        pages = []
        for entry in entries.split():
            if entry.endswith("*"):
                pages += [page for page in others if Path(page).parent == Path(entry).parent]
            else:
                pages.append(entry)
        source[0] += "\n".join(
            ["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
        )


def hide_private_signature(app, what, name, value, options, signature, returns):
    """Results and error models come from other calls, so their constructors are not shown."""
    return ("", None) if what == "class" and re.search(r"[( ]_", signature or "") else None


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-signature", hide_private_signature)
