// The colours of a run's report. Each cause gets one of its own, which it has all over the page: a blue for the
// ordinary cost of scheduling, and otherwise a warm colour or a purple. Greens, teals and greys are kept for states.

// The run's largest causes take these in turn.
const TROUBLE_COLORS = ["#d13b3b", "#8a4fd8", "#ee8a1f", "#e86fb7", "#e9c92c", "#8c5a2b", "#8f1d5f", "#c9a0f5", "#fca58a", "#c81fc8"];
const ROUTINE_COLORS = ["#2f6fbd", "#8fb8ff", "#1ba5f0", "#3f35d6", "#27408b"];
const USED = "#2e9670", BORROWED = "#9cc94a", IDLE = "#a9b3be";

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

const LEVELS = ["30", "58", "80", "a8", "d0", "f8"];
const SPARE_COLORS = LEVELS.flatMap((red) => LEVELS.flatMap((green) => LEVELS.map((blue) => `#${red}${green}${blue}`))).filter((color) => {
  const [red, green, blue] = channels(color);
  return Math.max(red, blue) - green >= 60 || (isBlue(color) && blue === 0xf8);
});
const CAUSE_COLORS = new Map();

function isBlue(color) {
  const [red, green, blue] = channels(color);
  return red <= green && green < blue;
}

// When the listed colours run out, a cause gets the spare one that is least like those that are taken.
function causeColor({ kind, title = DATA.kinds[kind]?.title }) {
  const key = `${kind}: ${title}`;
  if (!CAUSE_COLORS.has(key)) {
    const taken = [...CAUSE_COLORS.values()].map(channels), routine = Boolean(DATA.kinds[kind]?.routine);
    const listed = routine ? ROUTINE_COLORS : TROUBLE_COLORS, spare = SPARE_COLORS.filter((color) => isBlue(color) === routine);
    const distance = (color) => Math.min(...taken.map((other) => Math.hypot(...channels(color).map((level, at) => level - other[at]))));
    const farthest = () => spare.reduce((best, color) => (distance(color) > distance(best) ? color : best));
    CAUSE_COLORS.set(key, listed.find((color) => distance(color) > 45) ?? farthest());
  }
  return CAUSE_COLORS.get(key);
}

RUN.causes.forEach((entry) => (entry.kind = entry.cause));
[...RUN.causes, ...DATA.causes].forEach(causeColor);

function causeLabel(cause) {
  return [swatch(causeColor(cause)), cause.title];
}

// Black or white, whichever is easier to read on `color`.
function textColorOn(color) {
  const [red, green, blue] = channels(color);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 135 ? "#111820" : "#ffffff";
}

function swatch(color) {
  return styled(el("span.swatch"), { background: color });
}
