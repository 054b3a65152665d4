// The timeline of one pod: a lane for the proxy pod, coloured by cause, and a lane for its candidate in each target.

// What became of a candidate: its labels, longest first, and its colours in the light and the dark theme.
// A stage without colours is drawn as an outline, since the target holds nothing for the pod then.
const STAGES = {
  "asked": [["not yet tried"], "#e9ecef", "#323a44"],
  "queued": [["not yet tried"], "#e9ecef", "#323a44"],
  "no quota": [["no quota"], "#c6cbd0", "#535b64"],
  "admitted": [["admitted"], "#cfe8cd", "#2f5234"],
  "no fit": [["unschedulable"], "#c6cbd0", "#535b64"],
  "not created": [["pod not created", "not created"], "#6b7178", "#b4b9bf"],
  "reserved": [["reserved"], "#a9dba6", "#39683f"],
  "retrying": [["retrying"], "#e0edb4", "#5e6e2c"],
  "held": [["deleted, but still holding room", "holding room"], "#93b04f", "#93b04f"],
  "bound": [["bound"], "#27874a", "#46b56c"],
  "finished": [[DATA.hasCandidates ? "delegate finished" : "pod finished", "finished", "done"]],
  "gone": [[DATA.hasCandidates ? "candidate deleted" : "copy deleted", "deleted"]],
};
// What the proxy did in a target: plotly's symbol, the legend's, and what it means.
const MARKS = {
  "attempt": ["triangle-down-open", "▽", "A scheduling cycle began"],
  "allowed": ["triangle-down", "▼", "The proxy allowed this candidate to bind"],
  "chosen": ["triangle-down", "▼", "The manager chose this worker"],
  "picked": ["triangle-down", "▼", "The source picked this target"],
  "stale read": ["x", "✖", "PreBind read a condition that no longer held, and gave up"],
  "stale refusal": ["circle-open", "○", "Filter read a refusal, though the candidate had room by now"],
  "no answer": ["square-open", "□", "The target did not answer"],
  "timed out": ["square", "■", "The proxy's wait timed out"],
  "error": ["diamond-open", "◇", "A call to the target failed"],
};

// Each entry lasts until the next.
function intervals(history, end) {
  return history.map((entry, at) => ({ ...entry, start: entry.at, end: history[at + 1]?.at ?? end }));
}

function proxyBars(pod) {
  return pod.spans.flatMap(({ start, end, state, cause, target }, at) => {
    const [where, color] = stateLook(state), before = pod.spans[at - 1], brief = where.replace(" as unschedulable", "");
    const name = cause?.title ?? "queued behind other pods", hover = cause ? `${where}: ${name}${target && ` (${target})`}` : name;
    const bar = cause
      ? { color: causeColor(cause), labels: [hover, `${brief}: ${name}`, name, brief] }
      : { color, labels: [name, where] };
    const ran = before?.state === "starting" || ["stopped", "finishing"].includes(state);
    const gap = before && start - before.end > 0.002 && {
      lane: 0, start: before.end, end: start,
      ...(ran
        ? { name: "running", labels: ["running"], hover: "Running" }
        : { name: "attempts left out", labels: ["more attempts"], hover: "More attempts: see towtank explain" }),
    };
    return [gap, { name, lane: 0, start, end, hover, ...bar }].filter(Boolean);
  });
}

function targetBars(lane, index, followedUntil, chartEnd) {
  const names = lane.targets.join(", ") + (lane.count > lane.targets.length ? ", …" : "");
  const stages = intervals(lane.changes, followedUntil).map(({ what, note, start, end }, at) => {
    // A delegate that ran to its end is "gone" too, but keeps its node as the note.
    const stage = what === "gone" && note ? "finished" : what;
    const [labels, ...colors] = STAGES[stage] ?? [[stage], "#9aa3ad", "#7b8794"], whole = note ? `${labels[0]}: ${note}` : labels[0];
    const final = stage === "finished" && at === lane.changes.length - 1;
    return {
      name: labels[0], color: colors[Number(DARK.matches)], lane: index, start, end: final ? chartEnd : end, final,
      labels: stage === "finished" ? labels : [whole, ...labels], hover: `${names}\n${whole}`,
    };
  });
  const conditions = intervals(lane.conditions, followedUntil).filter(({ what }) => what).map(({ what, start, end }) => ({
    name: `chaperon says ${what}`, color: what === "SchedulerError" ? theme("ink") : "#8d949c", lane: index, offset: BELOW, start, end,
    thin: true, labels: [], hover: `The chaperon says PodScheduled=False, ${what}`,
  }));
  return [...stages, ...conditions];
}

function podMarks(pod) {
  const mark = (name, at, lane, offset, note) => {
    const [symbol, glyph, text] = MARKS[name] ?? ["circle", "●", name];
    const color = name === "stale read" ? causeColor({ kind: "prebind-race" }) : theme("ink");
    const caption = name === "stale read" && `stale read: PreBind saw the old ${note} and gave up`;
    return { name, at, lane, offset, symbol, glyph, color, caption, hover: note ? `${text} (${note})` : text };
  };
  const attempts = pod.spans.filter(({ state }, at) => state === "cycle" && pod.spans[at - 1]?.state !== "cycle");
  return [
    ...attempts.map(({ start }) => mark("attempt", start, 0, ABOVE)),
    ...(pod.fate === "waiting" ? [] : [{ ...mark(pod.fate, pod.placed, 0, 0), symbol: "diamond", glyph: "◆", hover: `The pod was ${pod.fate}` }]),
    ...pod.lanes.flatMap((lane, index) => (
      lane.marks.map(({ at, what, note }) => mark(what, at, index + 1, what.startsWith("stale") ? BELOW : ABOVE, note))
    )),
  ];
}

// All that the chart holds, whatever its zoom.
function podTimeline(pod) {
  const last = Math.max(pod.ended, ...pod.lanes.flatMap((lane) => [...lane.changes, ...lane.marks].map(({ at }) => at)));
  const finishes = pod.lanes.flatMap((lane) => lane.changes.filter(({ what, note }) => what === "gone" && note));
  // The chart ends late enough for the word "finished" to fit.
  const length = Math.max(last - pod.created, 0.01), end = Math.max(last + 0.04 * length, ...finishes.map(({ at }) => at + 0.14 * length));
  // Targets are followed for a while after the wait, and not past the end of the run.
  const followedUntil = Math.max(last, Math.min(end, pod.ended + DATA.timelines.linger, END));
  return {
    range: [pod.created - 0.02 * length, end],
    bars: [...proxyBars(pod), ...pod.lanes.flatMap((lane, index) => targetBars(lane, index + 1, followedUntil, end))],
    marks: podMarks(pod),
    laneNames: (length) => laneNames(pod, length),
  };
}

function laneNames(pod, length) {
  return [
    `${DATA.hasCandidates && pod.lanes.length ? "proxy pod" : "pod"} in ${shortened(pod.source, length - 4)}`,
    ...shortenedApart(pod.lanes.map(({ targets }) => targets[0]), length)
      .map((name, at) => (pod.lanes[at].count > 1 ? `${name} and ${pod.lanes[at].count - 1} alike` : name)),
  ];
}
