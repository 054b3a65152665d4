// The report's section on one pod: its facts, its timeline and its causes. timelines.py packs the data.

const FATES = { waiting: "still waiting after", deleted: "deleted after waiting", refused: "refused after" };

function readPod([name, work, created, waited, placed, ended, fate, source, cluster, node, attempts, spans, shares, lanes, unshown]) {
  const time = (since) => (created + since) / 1000;
  const timed = (history) => history.map(([at, what, note]) => ({ at: time(at), what, note }));
  return {
    name, work, fate, source, cluster, node, attempts, unshown, created: time(0), placed: time(placed), ended: time(ended), waited: waited / 1000,
    spans: spans.map(([start, end, state, cause, target]) => (
      { start: time(start), end: time(end), state, cause: DATA.causes[cause], target }
    )),
    shares: shares.map(([cause, total, queued, holder, target]) => (
      { cause: DATA.causes[cause], total: total / 1000, queued: queued / 1000, holder, target }
    )),
    lanes: lanes.map(([targets, count, changes, conditions, marks]) => (
      { targets, count, changes: timed(changes), conditions: timed(conditions), marks: timed(marks) }
    )),
  };
}

function podLink(name) {
  return Object.assign(link("pod", name, shortened(name, 60)), { title: name });
}

function podFacts(pod) {
  const fate = FATES[pod.fate] ?? `scheduled on ${pod.cluster}${pod.node && ` (node ${pod.node})`} after`;
  const unshown = pod.unshown ? ` ${counted(pod.unshown, "more target")}: see towtank explain.` : "";
  const first = pod.fate === "scheduled" ? pod.placed - pod.created : pod.waited;
  const more = pod.waited - first >= 1 ? ` It waited ${seconds(pod.waited)} in all.` : "";
  return [
    el("b", `${pod.name}:`), ` ${fate} ${seconds(first)} and ${counted(pod.attempts, "attempt")}.${more}${unshown}`,
    JOBS.has(pod.work) && [" It belongs to the job ", workLink(pod.work), "."],
  ];
}

function podCauses(pod) {
  const targetOf = ({ cause, target }) => (DATA.kinds[cause.kind].routine && pod.lanes.length > 1 ? "the targets" : target || "a target");
  return causesTable(pod.shares.map((share) => ({ ...share, target: targetOf(share) })), pod.waited, (shares) => {
    const queued = shares.reduce((sum, share) => sum + share.queued, 0), [{ holder }] = shares;
    const behind = holder && holder !== pod.name && [", longest behind ", podLink(holder)];
    return queued > 0 && [swatch(STATES.queued[1]), `${seconds(queued)} of it in the queue`, behind];
  });
}

// The first pod of a few checks, unless it is `offered` already. A PreBind race comes first, since only its timeline explains it.
function podsWithFindings(pods, offered) {
  const raced = DATA.checks.filter((check) => check.name === "prebind-race");
  const names = [...raced, ...DATA.checks].map((check) => check.findings[0].pod).filter((name) => pods.has(name));
  return [...new Set(names)].filter((name) => !offered.some((each) => each.name === name)).slice(0, 3).map((name) => ({ name, label: name }));
}

async function podSection() {
  const pods = await openShelf(DATA.timelines.shelf);
  // A job has one entry, which leads to the pod that waited longest.
  const slowest = DATA.timelines.slowest.map(({ work, pod, waited, atLeast }) => (
    { name: pod, label: work, wait: (atLeast ? "≥" : "") + lasting(waited) }
  ));
  async function read(asked) {
    const name = pods.has(asked) || !JOBS.has(asked) ? asked : (await readJob(JOBS.get(asked))).slowestPod;
    if (!pods.has(name)) {
      const full = pods.size < RUN.pods.created;
      return { name, facts: full ? `This page had no room for "${name}": try towtank explain.` : `The run has no pod "${name}".` };
    }
    const pod = readPod(await pods.get(name));
    return { name, facts: podFacts(pod), timeline: () => podTimeline(pod), details: el("div.shares", podCauses(pod)) };
  }
  return chosenCard({
    key: "pod", title: "One pod's timeline", note: "The pod's wait, coloured by cause, above what became of it in each target.",
    search: nameSearch("pod", "Pod", pods.has, (text) => pods.names().filter((name) => name.includes(text))),
    chipRows: [["Slowest first:", chipsFor("pod", slowest)], ["With findings:", chipsFor("pod", podsWithFindings(pods, slowest))]],
    first: slowest[0]?.name ?? "", read,
  });
}
