"""The scenario: the top of the file format, `towtank/v1`."""

import heapq
import math
import pickle
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, model_validator

from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.errors import InputError
from towtank.files.documents import Document
from towtank.manifests.fields import FieldError, Section, dotted, unmodelled_warnings
from towtank.manifests.names import Name, Text
from towtank.manifests.values import Duration
from towtank.registry import DEFAULT_SYSTEM
from towtank.scenario.cluster import Source, Target
from towtank.scenario.events import Event
from towtank.scenario.extending import SECTIONS, ControllerUse, PluginUse, Use, copy_code, untrusted
from towtank.scenario.overrides import check_reach
from towtank.scenario.systems import check_system
from towtank.scenario.tuning import WrittenSettings, check_rivals, check_switch, check_switches, parse_setting, switched
from towtank.scenario.values import MAX_TARGETS, Positive, whole_number
from towtank.scenario.workload import Pods

SystemName = Annotated[str, AfterValidator(check_system)]
SwitchName = Annotated[str, AfterValidator(check_switch)]
# The faults and events that `towtank search` may add to a scenario.
TroubleKind = Literal[
    "outage",
    "partition",
    "restart",
    "failed-calls",
    "slow-calls",
    "failed-binds",
    "slow-watch",
    "broken-watch",
    "node-loss",
    "cordon",
    "refused-pods",
    "pod-deletion",
    "eviction",
    "target-removal",
]
TROUBLE_KINDS: tuple[TroubleKind, ...] = get_args(TroubleKind)


class SearchBudget(Section):
    events: int = Field(default=6, ge=0, le=100, description="The most faults and events that one seed adds.")
    kinds: list[TroubleKind] = Field(default=[], description="The kinds that it may add; by default all.")
    clusters: list[Name] = Field(default=[], description="The clusters or groups that may suffer; by default all.")
    longest: Duration = Field(default=60.0, ge=1, description="No fault lasts longer.")
    recovery: Duration = Field(default=600.0, description="How long pods may still wait after the last fault.")
    timing: bool = Field(default=True, description="Whether latencies, service times and watch lag vary too.")
    checks: list[str] = Field(default=[], description="The checks whose findings count; by default all.")


class Remedy(Section):
    """What `--fixed` changes."""

    with_: list[SwitchName] = Field(default=[], alias="with")
    without: list[SwitchName] = []
    settings: WrittenSettings = {}


class Scenario(Section):
    api_version: Literal["towtank/v1"]
    name: str = "scenario"
    description: str = ""
    system: SystemName = Field(default=DEFAULT_SYSTEM, description="What places work between the clusters.")
    seed: int = Field(default=1, ge=0, lt=2**63)
    until: Duration | None = Field(default=None, description="A time limit. By default, until the work is done.")
    with_: Annotated[list[SwitchName], AfterValidator(check_rivals)] = Field(default=[], alias="with")
    settings: WrittenSettings = {}
    remedy: Remedy | None = None
    sources: list[Source] = Field(default=[], description='By default one, "source", with a Target for each target.')
    targets: list[Target] = []
    workload: list[Pods] = []
    load: Positive = Field(default=1.0, description="So many times as much work as `workload` has, in the same time.")
    events: list[Event] = []
    plugins: list[PluginUse] = []
    controllers: list[ControllerUse] = []
    checks: list[Use] = []
    search: SearchBudget | None = None
    assumptions: list[Text] = Field(
        default=[], description="What `towtank import` assumed or left out. Every run and comparison shows it."
    )
    ignored: dict[Text, Text] = Field(
        default={},
        description="What `towtank import --ignore` left out, by name, and where it was used. Every result says so.",
    )
    incomplete: list[Text] = Field(
        default=[], description="Why this does not repeat the served run that wrote it. With any, it is not run."
    )
    allow_invalid_names: bool = Field(
        default=False, description="Names and labels that Kubernetes would refuse give a warning, and no error."
    )
    code: dict[str, str] = Field(
        default={},
        description="Copies of users' own files, by path. towtank writes it, and runs it only with --trust-code.",
    )

    # The file that it came from, for messages.
    _document: Document | None = PrivateAttr(None)
    _warnings: tuple[str, ...] = PrivateAttr(())
    # Whether `code` holds only the user's own files and what they trust. It travels with the scenario to Ray's workers.
    _code_is_trusted: bool = PrivateAttr(False)

    @model_validator(mode="before")
    @classmethod
    def _waive_name_rules(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context is not None and isinstance(data, dict) and data.get("allowInvalidNames") in (True, "true"):
            info.context["invalid"] = {}
        return data

    @classmethod
    def parse(
        cls, data: Any, document: Document | None = None, *, trust_code: bool | Mapping[str, str] = False
    ) -> Self:
        """From what a file would hold. Raises InputError.

        `trust_code` says which of the files under `code` may run: all, none, or those that have the given texts.
        """
        context: dict[str, Any] = {}
        try:
            scenario = cls.checked(data, context)
            if reasons := scenario.incomplete:
                more = f" (and {len(reasons) - 1} more, listed there)" if reasons[1:] else ""
                problem = f"this would not repeat the served run: {reasons[0]}{more}; to run the rest, remove this key"
                raise FieldError(["incomplete"], problem)
            scenario._document = document
            scenario._warnings = tuple(unmodelled_warnings(context))
            trusted = trust_code if isinstance(trust_code, Mapping) else scenario.code if trust_code else {}
            scenario = scenario.with_code(trusted)
        except FieldError as error:
            raise _located(error, document) from None
        scenario._code_is_trusted = True
        return scenario

    def with_code(self, trusted: Mapping[str, str]) -> Self:
        """A copy whose `code` has the files that it names. Raises FieldError if it needs one that is not trusted."""
        uses = {section: entries for section in SECTIONS if (entries := getattr(self, section))}
        changes, warnings = copy_code(uses, self.code, trusted, self.origin)
        scenario = self.model_copy(update=changes)
        scenario._warnings = tuple(dict.fromkeys([*self._warnings, *warnings]))
        return scenario

    def users_code(self) -> UsersCode:
        """The only way from `code` to running it. Raises InputError for a scenario that did not come from `parse`."""
        if self.code and not self._code_is_trusted:
            raise self.located(untrusted(self.code))
        return UsersCode(self.code)

    @property
    def needs_trust(self) -> bool:
        """Whether its file, read from the current folder, would run only with --trust-code."""
        try:
            self.with_code({})
        except FieldError:
            return True
        return False

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings

    @property
    def caveats(self) -> list[str]:
        """What every result must say of the import that wrote the scenario, the gravest first."""
        outcome = "is not modelled and was left out, so the real cluster may admit other work"
        return [*(f"{name} {outcome}: {uses}" for name, uses in self.ignored.items()), *self.assumptions]

    @property
    def time_limit(self) -> float:
        return math.inf if self.until is None else self.until

    @property
    def origin(self) -> str | None:
        """The name of its file."""
        return self._document.name if self._document else None

    def located(self, problem: FieldError) -> InputError:
        return _located(problem, self._document)

    def changed(
        self,
        *,
        targets: int | None = None,
        seed: int | None = None,
        load: float | None = None,
        system: str | None = None,
        with_: Iterable[str] = (),
        without: Iterable[str] = (),
        fixed: bool = False,
        settings: Mapping[str, object] | None = None,
        settings_flag: str = "--set",
    ) -> Self:
        """A copy with the command line's flags of the same names folded in. Raises InputError."""
        switches, written = self.with_, dict(self.settings)
        if fixed:
            if self.remedy is None:
                raise InputError(f"--fixed: the scenario {self.name} declares no remedy; add `remedy`, or use --with")
            switches = switched(switches, self.remedy.with_, self.remedy.without)
            written |= self.remedy.settings
        if not isinstance(settings, Mapping | None):
            raise InputError(f"--set: should be a mapping from settings to values, not {settings!r:.60}")
        flag = "--without"
        try:
            off = check_switches(without)
            flag = "--with"
            switches = check_rivals(switched(switches, check_switches(with_), off))
            for key, value in (settings or {}).items():
                flag, written[key] = f"--set {key}", str(value)
                parse_setting(str(key), written[key])
            flag = "--system"
            changes: dict[str, Any] = {} if system is None else {"system": check_system(system)}
        except ValueError as error:
            raise InputError(f"{flag}: {error}") from None
        seed = self.seed if seed is None else whole_number(seed, "--seed", 0, 2**63 - 1)
        changes |= {"with_": switches, "settings": written, "seed": seed}
        if load is not None:
            if isinstance(load, bool) or not isinstance(load, int | float) or not 0 < load * self.load < math.inf:
                raise InputError(f"--load: should be a number above zero, such as 1.5, not {load!r:.60}")
            changes["load"] = load * self.load
        if targets is not None:
            targets = whole_number(targets, "--targets", 0, MAX_TARGETS)
            changes["targets"] = _resized(self.targets, targets)
        return self.model_copy(update=changes).reached_by(settings or (), settings_flag)

    def reached_by(self, keys: Iterable[str], flag: str) -> Self:
        """A copy that warns of each of these settings that some clusters override. Raises InputError if all do."""
        checked = self.model_copy()
        for key in keys:
            try:
                if warning := check_reach(self, key):
                    checked._warnings = tuple(dict.fromkeys([*checked._warnings, f"{flag} {key}: {warning}"]))
            except ValueError as error:
                raise InputError(f"{flag} {key}: {error}") from None
        return checked

    def to_data(self) -> dict[str, Any]:
        """What `parse` reads back as this scenario."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)

    def to_yaml(self) -> str:
        data = {key: value for key, value in self.to_data().items() if value not in ([], {})}
        return str(
            yaml.dump(
                _names_first(data),
                Dumper=_Dumper,
                sort_keys=False,
                default_flow_style=None,
                width=120,
                allow_unicode=True,
            )
        )


def detached(scenario: Scenario) -> Scenario:
    """The scenario as another process would see it: with its code's text, and none of this process's objects."""
    return scenario.model_copy(update={name: pickle.loads(pickle.dumps(getattr(scenario, name))) for name in SECTIONS})


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes text of several lines as a block, so that copies of users' files can be read."""

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", "".join(text), "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, _Dumper.represent_text)


def _names_first(data: Any) -> Any:
    if isinstance(data, list):
        return [_names_first(item) for item in data]
    if isinstance(data, dict):
        order = [key for key in ("apiVersion", "name", "count") if key in data]
        return {key: _names_first(data[key]) for key in (*order, *data)}
    return data


def _located(problem: FieldError, document: Document | None) -> InputError:
    place = [f"{document.name}:{document.line(problem.path)}"] if document else []
    return InputError(": ".join([*place, dotted(problem.path) or "the scenario", str(problem)]))


def _resized(targets: list[Target], total: int) -> list[Target]:
    """Share `total` among the groups that have a count, in proportion, and leave none empty."""
    counts = {index: target.count for index, target in enumerate(targets) if target.count}
    if total < len(targets):
        raise InputError(f"--targets: this scenario needs at least {len(targets)}, one for each entry of `targets`")
    if not counts and total != len(targets):
        raise InputError("--targets: no entry of `targets` has a count to resize; give one a `count`")
    shared = total - len(targets) + len(counts)
    written = sum(counts.values())
    fair = {index: shared * count / written for index, count in counts.items()}
    sizes = dict.fromkeys(counts, 1)
    # The group that is furthest below its fair share gets the next target.
    neediest = sorted((1 - share, index) for index, share in fair.items())
    for _ in range(shared - len(sizes)):
        index = neediest[0][1]
        sizes[index] += 1
        heapq.heapreplace(neediest, (sizes[index] - fair[index], index))
    return [
        each.model_copy(update={"count": sizes[index]}) if index in sizes else each
        for index, each in enumerate(targets)
    ]
