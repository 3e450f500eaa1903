"""The module that registers each of this package's tags, imported when a file holds the tag."""

MODULES = {
    "reproduction": "paper_repro.reproduction",
    "outcome": "paper_repro.claims",
    "figure": "paper_repro.claims",
}
