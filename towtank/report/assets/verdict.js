// The top of a run's report: what was run, how it went, why work waited, and what the checks found.

// A job notices a wait of this many seconds.
const NOTICED = 10;

// Flags are set as code, so that they are easy to copy.
function remedy(text) {
  const sentence = text[0].toUpperCase() + text.slice(1);
  return [...sentence.split(/(--(?:with|set) \S*\w(?: --(?:with|set) \S*\w)*)/).map((part, at) => (at % 2 ? el("code", part) : part)), "."];
}

function header() {
  const facts = [
    counted(RUN.targets, "target"),
    `${lasting(END)} of model time`,
    ...(RUN.system === DATA.defaultSystem ? [] : [`under ${RUN.system}`]),
    `${RUN.engine} engine`,
    `seed ${RUN.seed}`,
    RUN.with.length ? `with ${RUN.with.join(", ")}` : "no switches",
    ...Object.entries(DATA.settings).map(([name, value]) => `${name}=${value}`),
  ];
  return el(
    "header", el("p.brand", "towtank report"), el("h1", RUN.scenario), el("p", DATA.description),
    el("p.facts", facts.join(" · ")),
  );
}

function warnings() {
  const lag = RUN.live && !RUN.live.trusted && seconds(RUN.live.lagP99);
  return [
    RUN.partial && el("p.warning", el("b", "Partial result. "), `The run stopped early: ${RUN.problem}`),
    RUN.ending.text && !RUN.partial && el("p.warning", RUN.ending.text.split("`").map((part, at) => (at % 2 ? el("code", part) : part))),
    lag && el("p.warning", el("b", "Not trusted. "), `The emulator fell behind its clock (p99 lag ${lag}).`),
    ...Object.entries(RUN.ignored ?? {}).map(([name, uses]) =>
      el("p.warning", el("b", `Imported without ${name}. `), `It is not modelled, so the real cluster may admit other work: ${uses}`)),
  ].filter(Boolean);
}

// A short one has as many digits as in the terminal and in a comparison.
function latencyFigure(key, name) {
  const value = RUN[key][name], atLeast = RUN.lowerBounds.includes(`${key}.${name}`);
  if (value >= 1000) return timeCell(value, { atLeast });
  return (atLeast ? "≥" : "") + (value < 0.1 ? seconds(value) : `${number(value, 2)} s`);
}

function figureRow(figures, heading) {
  return figures.length > 0 && el(
    "div.figures", heading && el("p.note", heading), figures.map(([value, label]) => el("div", el("b", value), el("span", label))),
  );
}

function verdict() {
  const { created, scheduled, pending, deletedWaiting, refused } = RUN.pods, { text: headline, troubled } = DATA.verdict;
  if (!created) {
    const why = RUN.partial
      ? "The run stopped before the first one."
      : ["So there is nothing to chart. Give the scenario a ", el("code", "workload"), ", or a later ", el("code", "until"), "."];
    return el("section.card.verdict", el("h2", "No pods were submitted"), el("p.facts", why));
  }
  const fates = [[pending, "still waiting at the end"], [deletedWaiting, "deleted while waiting"], [refused, "refused"]]
    .filter(([count]) => count).map(([count, fate]) => `, ${number(count)} ${fate}`).join("");
  const found = DATA.checks.map(({ name, count }) => link("finding", name, `${name} (${number(count)})`));
  const figures = [
    [`${number(RUN.work.finished)} of ${number(RUN.work.submitted + RUN.work.neverSubmitted)}`, "jobs and lone pods done"],
    [latencyFigure("wait", "p50"), "median wait"],
    [latencyFigure("wait", "p95"), "p95 wait"],
    [latencyFigure("wait", "max"), "longest wait"],
    [latencyFigure("schedulingLatency", "p99"), "p99 until scheduled"],
    [latencyFigure("queueLatency", "p99"), "p99 until the first attempt"],
    [number(RUN.apiCalls.perPod, 1), "API calls a pod"],
    ...DATA.makespans.map(([name, makespan]) => [makespan, `makespan of ${shortened(name, 30)}`]),
    ...Object.entries(RUN.counters).map(([name, count]) => [number(count), name]),
  ];
  return el(
    troubled ? "section.card.verdict.troubled" : "section.card.verdict",
    el("h2", headline),
    el("p", `${DATA.work}. ${counted(scheduled, "pod")} scheduled${fates}. `, found.length ? ["Findings: ", el("span.bad", joined(found, ", ")), "."] : troubled && "No findings."),
    el("p", slowestTeam()),
    figureRow(figures),
    RUN.lowerBounds.length > 0 && el("p.note", DATA.boundNote),
    figureRow(DATA.waste, "Wasted in targets that were not chosen"),
  );
}

function causeItem(cause) {
  const fill = styled(el("div"), { width: `${cause.share * 100}%`, background: causeColor(cause) });
  return el(
    "li",
    el("div.share", percent(cause.share)),
    el("div", el("div.track", fill), el("p.note", `${lasting(cause.seconds)} over ${counted(cause.podsDelayed, "pod")}`)),
    el("div", el("p", el("b", `${cause.title}. `), cause.text), cause.remedy && el("p.remedy", remedy(cause.remedy))),
  );
}

function causes() {
  // A cause with a small share of the run's waiting may yet be what one team suffered.
  const ofTeams = new Set(DATA.teams.flatMap((team) => causeShares(team).slice(0, 1)).map(({ cause }) => cause.title));
  const matters = (cause) => cause.share >= 0.02 || cause.title === DATA.leadingCause || (ofTeams.has(cause.title) && cause.longest.seconds >= NOTICED);
  const shown = RUN.causes.filter(matters).slice(0, 7), rest = RUN.causes.filter((cause) => !shown.includes(cause));
  const restShare = percent(rest.reduce((sum, cause) => sum + cause.share, 0));
  return card(
    "Why work waited",
    `All ${RUN.lowerBounds.includes("wait.mean") ? "≥" : ""}${lasting(RUN.waited.seconds)} of waiting. Time in a scheduler's queue counts towards whatever kept it busy.`,
    el("ol.causes", shown.map(causeItem)),
    rest.length > 0 && el(
      "details", el("summary.facts", `${counted(rest.length, "smaller cause")}: ${restShare}`),
      el("ol.causes", rest.map(causeItem)),
    ),
  );
}

function findings() {
  const items = DATA.checks.map((check) => el(
    "details",
    el("summary", el("span.bad", check.name), ` ${counted(check.count, "finding")}. `, check.meaning && `${check.meaning}. `, check.remedy && remedy(check.remedy)),
    table([JOBS.size ? "Job or pod" : "Pod", "What happened"], check.findings.map(({ pod, detail }) => [workLink(pod), detail])),
    check.count > check.findings.length && el("p.note", "The rest are in summary.json."),
  ));
  DATA.checks.forEach((check, at) => (items[at].open = check.count <= 5));
  VIEWS.set("finding", (name, { focus }) => {
    const item = items[DATA.checks.findIndex((check) => check.name === name)];
    if (item) item.open = true;
    if (item && focus) moveFocus(item.firstChild, item);
  });
  return card("Findings", "", items.length ? items : el("p.good", "No check found anything."));
}
