"""Words a remedy: what an operator can do today comes first, and each part says whether it needs a patch."""

from collections.abc import Iterable, Sequence
from dataclasses import fields

from towtank.clusters.fleet.spec import Settings
from towtank.clusters.fleet.switches import SWITCHES, expand

_REACH_OF_SETTING = {field.name.replace("_", "-"): field.metadata["reach"] for field in fields(Settings)}


def untried(cures: Iterable[str], switches: Iterable[str]) -> list[str]:
    on = expand(switches)
    return [cure for cure in cures if cure not in on]


def remedy(switches: Sequence[str], advice: str = "", settings: Sequence[tuple[str, str]] = ()) -> str:
    """`advice` needs no patch. `settings` are pairs such as ("raise", "proxy-qps"). The switches work together."""
    options = [(False, advice)] if advice else []
    options += [(_REACH_OF_SETTING[name] != "operator", f"{verb} the setting {name}") for verb, name in settings]
    if switches:
        needs_patch = any(SWITCHES[name].reach != "operator" for name in switches)
        options.append((needs_patch, "try " + " ".join(f"--with {name}" for name in switches)))
    options.sort(key=lambda option: option[0])
    return ", or ".join(f"{text} ({'needs a patch' if patch else 'no patch needed'})" for patch, text in options)
