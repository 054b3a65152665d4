"""What an operator is told to do for a change: its files, and the commands that apply them.

A cluster's name is taken to be that of its context in kubectl's configuration.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any

from towtank.advising.change import Change
from towtank.advising.edits import FILE, KUBECTL, Recipe
from towtank.files.atomic import write_text
from towtank.manifests.names import valid_name
from towtank.terminal import some

EDITS = "edits"
# A line of text and its style.
Line = tuple[str, str]


@dataclass(frozen=True)
class Instruction:
    """One edit, in all the clusters that need just the same."""

    recipe: Recipe
    clusters: Sequence[str]
    file: Path

    @property
    def heading(self) -> str:
        heading = self.recipe.heading
        return f"In {some(self.clusters, shown=6)}, {heading[0].lower()}{heading[1:]}" if self.clusters else heading

    @property
    def command(self) -> str:
        if not self.recipe.command:
            return ""
        context = shlex.quote(self.clusters[0]) if len(self.clusters) == 1 else '"$context"'
        # The file's name comes last, as it is the one part that could hold the other mark.
        command = self.recipe.command.replace(KUBECTL, f"kubectl --context {context}")
        command = command.replace(FILE, shlex.quote(str(self.file)))
        if len(self.clusters) == 1:
            return command
        return f"for context in {shlex.join(self.clusters)}; do\n{indent(command, '  ')}\ndone"


def instructions_for(change: Change, folder: Path, number: int) -> list[Instruction]:
    """The files' names begin with the change's number, which keeps them apart whatever users have named things."""
    clusters: dict[Recipe, list[str]] = {}
    for edit in change.edits:
        clusters.setdefault(edit.recipe(), []).extend(edit.clusters)
    stem = f"{number}-{valid_name(change.name)[:80]}"
    return [
        Instruction(recipe, names, folder / EDITS / f"{stem}{f'-{part}' * (len(clusters) > 1)}{recipe.suffix}")
        for part, (recipe, names) in enumerate(clusters.items(), 1)
    ]


def instruction_lines(instructions: Sequence[Instruction]) -> Iterator[Line]:
    for each in instructions:
        yield f"   {each.heading}{':' if each.recipe.shown or each.command else '.'}", ""
        yield from ((f"      {line}", "") for line in each.recipe.shown.splitlines())
        yield from ((f"      {line}", "cyan") for line in each.command.splitlines())
        if each.recipe.note:
            yield f"      {each.recipe.note}", "dim"


def write_files(instructions: Sequence[Instruction]) -> None:
    for each in instructions:
        if each.recipe.content:
            write_text(each.file, each.recipe.content)


def as_data(change: Change, instructions: Sequence[Instruction]) -> dict[str, Any]:
    """A change that is not advised is given no instructions, and so has no file and no command."""
    described = instructions or instructions_for(change, Path(), 0)
    return {
        "name": change.name,
        "title": change.title,
        "where": "; ".join(each.heading for each in described),
        "edit": "\n".join(filter(None, (each.recipe.shown for each in described))),
        "caution": change.caution,
        "edits": [
            {
                "clusters": list(each.clusters),
                "what": each.heading,
                "file": f"{EDITS}/{each.file.name}" if each.recipe.content else None,
                "command": each.command or None,
                "note": each.recipe.note,
            }
            for each in instructions
        ],
    }
