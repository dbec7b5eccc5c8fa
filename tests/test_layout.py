"""The source tree keeps to the layout in docs/architecture.md."""

import re

from support import ROOT

LAYOUT = (ROOT / "docs/architecture.md").read_text().split("## Layout")[1].split("```")[1]


def includes(folder):
    """Pairs of a file under the folder, and a header of ours that it includes."""
    return [
        (str(file.relative_to(ROOT)), header)
        for file in (ROOT / folder).rglob("*.[ch]")
        for header in re.findall(r'^#include "(.*)"', file.read_text(), re.M)
    ]


def test_the_halves_share_only_the_format():
    for folder in "format", "preload", "analyzer":
        assert {header.split("/")[0] for _, header in includes(folder)} == {folder, "format"}


def test_a_folder_of_the_analyzer_uses_only_those_above_it():
    layers = re.findall(r"^  (\w+)/", LAYOUT.split("\nanalyzer/")[1], re.M)
    assert sorted(layers) == sorted(folder.name for folder in (ROOT / "analyzer").iterdir())
    for index, layer in enumerate(layers):
        allowed = ("format/", *(f"analyzer/{above}/" for above in layers[: index + 1]))
        assert not [
            pair for pair in includes(f"analyzer/{layer}") if not pair[1].startswith(allowed)
        ]
