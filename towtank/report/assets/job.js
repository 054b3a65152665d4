// The report's section on one job: a lane of its waits by cause, and a lane for each cluster in which it ran.

// How a run ended: its name in the legend, its label, and its colours in the light and the dark theme.
const ENDINGS = {
  finished: ["a run that finished", "finished", "#27874a", "#46b56c"],
  running: ["a run that is still going", "still running", "#14706e", "#4fbdb8"],
  evicted: ["a run that was evicted", "evicted", "#bcd68a", "#5e6e2c"],
  stopped: ["a run that was stopped", "stopped", "#c6cbd0", "#535b64"],
};
// A longer history loses its middle.
const MOST_EVENTS = 16;
let jobShelf = null;

async function readJob(row) {
  jobShelf ??= openShelf(DATA.jobs.shelf);
  const [home, pods, ended, waits, runs, evictions, [stretches, shares, slowestPod]] = await (await jobShelf).get(row.name);
  const time = (since) => (since === null ? null : row.created + since / 1000);
  return {
    ...row, home, pods, slowestPod, ended: time(ended), waits: waits.map((wait) => wait.map(time)),
    history: runs.map(([cluster, start, end, ending], at) => ({ cluster, start: time(start), end: time(end), ending, ordinal: at + 1 })),
    losses: evictions.map(([at, cluster, reason, by, pod]) => ({ at: time(at), cluster, reason, by, pod })),
    stretches: stretches.map(([start, end, cause, target]) => ({ start: time(start), end: time(end), cause: DATA.causes[cause], target })),
    shares: shares.map(([cause, total, target, holders]) => ({ cause: DATA.causes[cause], total: total / 1000, holders, target: target || row.cluster || home })),
  };
}

// A holder may be a pod that ran before the run began, which has no timeline.
function holderLink(name) {
  return JOBS.has(name) ? workLink(name) : name;
}

function holdersNote(shares) {
  const names = [...new Set(shares.flatMap(({ holders }) => holders))].slice(0, 5);
  return names.length > 0 && ["Among those in its way: ", joined(names.map(holderLink), ", ")];
}

// `named` turns the name of whatever took the job's place into text or a link.
function lossWords({ cluster, reason, by, pod }, named = String) {
  return [pod ? `its pod ${pod} was preempted in ${cluster}` : `evicted in ${cluster}`, ...(by ? [" to make room for ", named(by)] : [` (${reason})`])];
}

// The time between its waits, in which it ran whole.
function wholeRuns({ created, ended, waits }) {
  const edges = [created, ...waits.flat(), ended ?? END];
  return waits.concat([null]).map((_, at) => [edges[2 * at], edges[2 * at + 1]]).filter(([start, end]) => end - start > 0.003);
}

function jobBars(job, laneOf) {
  const plain = (name, color) => ([start, end]) => ({ name, color, lane: 0, start, end, labels: color ? [] : [name, "running"], hover: name });
  // This shows only where the page has left out a wait's briefer causes.
  const explained = job.stretches.reduce((sum, { start, end }) => sum + end - start, 0) > 0.99 * job.waited - 0.01;
  return [
    ...(explained ? [] : job.waits.map(plain("waiting", IDLE))), ...wholeRuns(job).map(plain("running whole")),
    ...job.stretches.map(({ start, end, cause, target }) => {
      const { title, detail } = cause, where = target ? `${title} in ${target}` : title;
      return { name: title, color: causeColor(cause), lane: 0, start, end, labels: [where, title], hover: wrapped(detail ? `${where}: ${detail}` : where, 300) };
    }),
    ...job.history.map(({ cluster, start, end, ending, ordinal }) => {
      const [name, label, ...colors] = ENDINGS[ending], whole = `run ${ordinal}, ${label}`;
      return {
        name, color: colors[Number(DARK.matches)], hatched: ["evicted", "stopped"].includes(ending), lane: laneOf(cluster), start, end: end ?? END,
        labels: [whole, label, `${ordinal}`], hover: whole,
      };
    }),
  ];
}

function jobMarks(job, laneOf) {
  const mark = (name, symbol, glyph, at, lane, hover, more) => ({ name, symbol, glyph, at, lane, hover, color: theme("ink"), ...more });
  const going = job.history.filter(({ ending }) => ending === "running"), waitsOn = job.ended === null && job.waits.at(-1)?.[1] >= END - 0.003;
  return [
    ...job.losses.map((loss) => {
      const words = lossWords(loss).join(""), look = loss.pod ? ["a pod was preempted", "x-open", "✕"] : ["evicted", "x", "✖"];
      return mark(...look, loss.at, laneOf(loss.cluster), words, { offset: ABOVE, caption: words });
    }),
    ...[...going.map(({ cluster }) => laneOf(cluster)), ...(waitsOn ? [0] : [])].map((lane) => (
      mark("goes on past the end of the run", "triangle-right", "▶", END, lane, lane ? "Still running" : "Still waiting")
    )),
    ...(job.finished === null ? [] : [mark("finished", "diamond", "◆", job.finished, 0, "The job finished")]),
  ];
}

function jobTimeline(job) {
  const clusters = [...new Set([...job.history, ...job.losses].map(({ cluster }) => cluster))], laneOf = (cluster) => 1 + clusters.indexOf(cluster);
  const bars = jobBars(job, laneOf), marks = jobMarks(job, laneOf);
  const last = [...bars.map(({ end }) => end), ...marks.map(({ at }) => at)].reduce((a, b) => Math.max(a, b), job.created + 0.01);
  const margin = 0.025 * (last - job.created);
  return { bars, marks, range: [job.created - margin, last + margin], laneNames: (length) => ["the job", ...shortenedApart(clusters, length).map((name) => `in ${name}`)] };
}

function jobEvents(job) {
  const events = [
    [job.created, `submitted to ${job.home}`], [job.admitted, `first admitted${job.cluster_queue && `, with quota of the queue ${job.cluster_queue}`}`],
    ...job.losses.map((loss) => [loss.at, el("b", lossWords(loss, holderLink))]),
    ...job.history.map(({ cluster, start, end, ending, ordinal }) => (
      [start, `run ${ordinal} in ${cluster}, ${ENDINGS[ending][1]} after ${lasting((end ?? END) - start)}`]
    )),
    [job.ended, job.outcome === "finished" ? "finished" : "deleted"],
  ].filter(([at]) => at !== null).sort(([a], [b]) => a - b).map(([at, what]) => [timeCell(at, { units: 4 }), what]);
  const left = events.length - MOST_EVENTS;
  if (left > 1) events.splice(MOST_EVENTS / 2, left, ["", el("span.facts", `${number(left)} more, which the chart shows`)]);
  return el("div.events", table(["At", "What happened"], events, [0]));
}

function jobFacts(job) {
  const others = jobsNamed(givenName(job)).filter(({ name }) => name !== job.name);
  const elsewhere = job.losses.filter(({ cluster, pod }) => cluster !== job.home && !pod).length;
  const queue = job.cluster_queue || DATA.teams.find(({ name }) => name === job.team)?.queues[0];
  const going = job.history.filter(({ ending }) => ending === "running").map(({ cluster }) => cluster);
  return [
    el("b", `${job.name}:`), ` ${counted(job.pods, "pod")} of the team ${job.team}. It waited ${job.atLeast ? "at least " : ""}`,
    el("b", lasting(job.waited)), job.waited >= 120 && ` (${seconds(job.waited)})`, `, with ${counted(job.runs, "run")} and ${counted(job.evictions, "eviction")}`,
    elsewhere ? ` in ${job.home}, and ${number(elsewhere)} in other clusters. ` : ". ",
    `Outcome: ${outcomeOf(job)}. `, going.length > 0 && `At the end it was still running in ${going.join(" and ")}. `,
    queue && ["Queue: ", queueLink(queue), ". "], job.slowestPod && [job.pods > 1 ? "Slowest pod: " : "Pod: ", podLink(job.slowestPod), "."],
    others.length > 0 && [" Of the same name: ", jobChoices(others)],
  ];
}

function jobChoices(jobs) {
  const links = jobs.slice(0, 8).map(({ name, namespace }) => [workLink(name), ` in the namespace ${namespace}`]);
  return [joined(links, ", "), jobs.length > 8 ? ` and ${number(jobs.length - 8)} more.` : "."];
}

function jobSection() {
  const slowest = [...JOBS.values()].sort((a, b) => b.waited - a.waited).slice(0, 5)
    .map(({ name, waited, atLeast }) => ({ name, label: name, wait: (atLeast ? "≥" : "") + lasting(waited) }));
  async function read(name) {
    const row = JOBS.get(name) ?? jobsNamed(name)[0];
    if (!row) {
      const alike = jobsMatching(name);
      return { name, facts: [`The run has no job "${name}".`, alike.length > 0 && [" It has ", jobChoices(alike)]] };
    }
    const job = await readJob(row), causes = el("div.shares", causesTable(job.shares, job.waited, holdersNote));
    return { name: job.name, facts: jobFacts(job), timeline: () => jobTimeline(job), details: el("div.pair", causes, jobEvents(job)) };
  }
  return chosenCard({
    key: "job", title: "One job's timeline", note: "The job's waits, coloured by cause, above its runs in each cluster. Give its name, or namespace/name.",
    search: nameSearch("job", "Job", (name) => JOBS.has(name), (text) => jobsMatching(text).map(({ name }) => name)),
    chipRows: [["Slowest first:", chipsFor("job", slowest)]], first: slowest[0].name, read,
  });
}
