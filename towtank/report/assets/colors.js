// The colours of a run's report. A cause has one colour wherever it appears: warm for a fault, purple for a pod that
// cannot run yet, blue for the ordinary cost of scheduling. Greens, teals and greys are kept for states.

const CAUSE_COLORS = new Map(Object.entries({
  "missing-status": "#d13b3b", "unresponsive-target": "#a02856", "no-verdict": "#f2917f", "target-error": "#a8501f",
  "prebind-race": "#e8801f", "unnoticed-room": "#ecc13f", "prebind-timeout": "#9a7b24", "failed-attempt": "#d9a877",
  "scheduler-down": "#cc3fa0", "lost": "#f59acb", "no-fit": "#9257e0", "gated": "#d3a4e6", "not-admitted": "#6f35a0",
  "constraints": "#5b2d7a", "scale-up": "#b97ff5", "queue-quota": "#b04fd0", "missing-claim": "#e0606e",
  "target-refused": "#8a1c1c", "no-target": "#c4552b", "pinned": "#7a5210",
  "hung-worker": "#a02856", "lost-worker": "#d13b3b", "cluster-fault": "#e0745a", "not-offered": "#ecc13f",
  "preemption": "#c77fd9", "requeue-backoff": "#9a7b24", "blocked-admission": "#7d3fb8", "remote-throttled": "#4a45d6",
  "dispatch": "#2f6fbd", "admission": "#8fc0f5", "pod-creation": "#3fa9d6", "overlooked-worker": "#e8801f",
  "throttled": "#4a45d6", "plugins": "#9a9cf5", "filter": "#2f6fbd", "reserve": "#8fc0f5", "prebind": "#1ba5e0",
  "bind": "#1f5585", "arrival": "#b9c4ff", "failure-write": "#6585f0", "between-cycles": "#5f6fb0",
  "starting": "#7fd0f0", "finishing": "#3b4f8f", "replacing": "#c98a4a", "not-replaced": "#701030",
  "closed-queue": "#b3261e", "topology": "#6a4fc9", "admission-check": "#e3b5f0", "unmanaged": "#8c4a62",
  "admitted-in-part": "#a678c9", "failed": "#4d0a22",
}));

// Where a waiting pod is: its label and its colour.
const STATES = {
  arriving: ["arriving", "#c3cad1"], gated: ["gated", "#7d9440"], queued: ["queued", "#6cc5c0"],
  cycle: ["in a scheduling cycle", "#14706e"], binding: ["binding", "#4caf62"], backoff: ["in backoff", "#bcd68a"],
  suspended: ["suspended", "#55702a"], asleep: ["asleep as unschedulable", "#939ca5"], unqueued: ["in no queue", "#5a626b"],
  starting: ["starting", "#2e9670"], stopped: ["stopped", "#3d4a3d"], finishing: ["done, but not shown as finished", "#a9c7b8"],
};

function stateLook(state) {
  return STATES[state] ?? [state, "#7b8794"];
}

function channels(color) {
  return [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
}

const NEW_CAUSES = [];

// A cause that is not listed above gets the colour that is least like those of the run's other causes.
function causeColor(kind) {
  if (!CAUSE_COLORS.has(kind)) {
    const inUse = [...DATA.summary.causes.map(({ cause }) => cause), ...NEW_CAUSES];
    const taken = inUse.map((cause) => CAUSE_COLORS.get(cause)).filter(Boolean).map(channels);
    NEW_CAUSES.push(kind);
    const distance = (color) => Math.min(999, ...taken.map((other) => Math.hypot(...channels(color).map((level, at) => level - other[at]))));
    const levels = ["38", "68", "98", "c0", "e8"];
    const choices = levels.flatMap((red) => levels.flatMap((green) => levels.map((blue) => `#${red}${green}${blue}`)))
      .filter((color) => {
        const [red, green, blue] = channels(color);
        return Math.max(red, blue) - green >= 60;
      });
    CAUSE_COLORS.set(kind, choices.reduce((best, color) => (distance(color) > distance(best) ? color : best)));
  }
  return CAUSE_COLORS.get(kind);
}

// Black or white, whichever is easier to read on `color`.
function textColorOn(color) {
  const [red, green, blue] = channels(color);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 135 ? "#111820" : "#ffffff";
}

function swatch(color) {
  return styled(el("span.swatch"), { background: color });
}
