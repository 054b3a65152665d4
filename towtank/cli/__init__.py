"""The `towtank` command. Each subcommand is imported only when it is used, which keeps start-up short."""

import atexit
import gc
import importlib
import sys

import click

from towtank.clusters.sim.errors import EngineError
from towtank.errors import BAD_INPUT, RUN_FAILED, InputError, RunError

# Each is `command` in a module of `towtank.cli`.
_COMMANDS = {
    "run": ("run", "Run a scenario, and say how long pods waited and why."),
    "replay": ("replay", "Replay a cluster's history from its dump, and show what a change would do."),
    "list": ("listing", "List built-in scenarios, switches, settings and checks."),
    "explain": ("explain", "Tell one pod's story over all clusters."),
    "compare": ("compare", "Compare two runs."),
    "advise": ("advise", "Find and test the changes that would shorten the waits."),
    "systems": ("systems", "Set Admiralty, MultiKueue and a central scheduler side by side."),
    "serve": ("serve", "Keep a fleet running behind a gRPC service."),
    "sweep": ("sweep", "Run a scenario over a range of values and seeds."),
    "search": ("search", "Search for races over many seeds, and shrink what is found."),
    "import": ("importing", "Write a scenario from cluster dumps, manifests or traces."),
    "export": ("export", "Write a small case as manifests and kubectl steps, for an upstream issue."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"towtank.cli.{_COMMANDS[cmd_name][0]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="towtank")
def towtank() -> None:
    """Emulate multi-cluster Kubernetes scheduling.

    Exit status: 0 done; 1 findings (with --strict, or from search); 2 bad input; 3 the run failed.
    """


def main() -> None:
    # A run makes millions of short-lived objects and few cycles; collecting less often saves a few percent.
    gc.set_threshold(50_000, 10, 20)
    # On its way out, Python would spend seconds looking for cycles among the objects of a large fleet.
    atexit.register(gc.freeze)
    try:
        sys.exit(towtank.main(prog_name="towtank", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(BAD_INPUT)
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else "towtank"
        _fail(f"{error.format_message()} See `{where} --help`.", BAD_INPUT)
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except (RunError, EngineError) as error:
        _fail(str(error), RUN_FAILED)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", RUN_FAILED)
    except OSError as error:
        _fail(f"{error.filename or 'output'}: {error.strerror or error}", RUN_FAILED)


def _fail(message: str, status: int) -> None:
    from towtank.terminal import printable

    click.echo(f"towtank: {printable(message)}", err=True)
    sys.exit(status)
