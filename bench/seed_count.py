"""The command that counts, for each recording in a folder, the seeds on which the model agrees with it."""

from collections.abc import Callable
from pathlib import Path

import click


def agreement_command(recordings: Path, disagreements: Callable[[Path, int], list[str]]) -> click.Command:
    @click.command()
    @click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=recordings)
    @click.option("--seeds", type=click.IntRange(1), default=20, show_default=True)
    def main(folder: Path, seeds: int) -> None:
        for path in sorted(folder.glob("*.yaml")):
            misses = {seed: found for seed in range(1, seeds + 1) if (found := disagreements(path, seed))}
            example = next((f"  seed {seed}: {found[0]}" for seed, found in misses.items()), "")
            click.echo(f"{path.stem:<24} {seeds - len(misses):>3} of {seeds}{example}")

    return main
