// How a run's page writes times, which may be milliseconds or months.

const RUN = DATA.summary;
const END = RUN.modelSeconds;
const TIME_UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];

// As in "3 h 12 min", with at most `units` of them.
function lasting(value, units = 2) {
  if (value < 120) return seconds(value);
  const largest = TIME_UNITS.findIndex(([size]) => value >= size), [least] = TIME_UNITS[Math.min(largest + units, 4) - 1];
  return inUnits(Math.round(value / least) * least);
}

function inUnits(whole) {
  const counts = TIME_UNITS.map(([size], at) => Math.floor((whole % (TIME_UNITS[at - 1]?.[0] ?? Infinity)) / size));
  return counts.map((count, at) => count && `${count} ${TIME_UNITS[at][1]}`).filter(Boolean).join(" ") || "0";
}

// A time that is easy to read, and gives its exact seconds to a pointer that rests on it.
function timeCell(value, { atLeast = false, units = 2 } = {}) {
  if (value === null) return "–";
  return Object.assign(el("data", atLeast && "≥", lasting(value, units)), { value, title: `${number(value, 3)} s` });
}

// The x axis of a chart that is `pixels` wide, for this range of seconds.
function timeAxis(range, pixels) {
  const [from, to] = range, plain = { range: [from, to], ticksuffix: " s", tickangle: 0, hoverformat: ",.1f" };
  if (to < 600 || to - from < 5) return { ...plain, nticks: Math.max(3, Math.floor(pixels / 70)) };
  const days = [2, 5, 10, 30, Math.ceil(to / 86400)].map((count) => count * 86400);
  for (const step of [...TICK_STEPS, ...days].filter((each) => (to - from) / each < pixels / 40)) {
    const first = Math.max(0, Math.ceil(from / step));
    const tickvals = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step), ticktext = tickvals.map(inUnits);
    if (ticktext.every((text) => textWidth(text) + 24 < (pixels * step) / (to - from))) return { ...plain, tickvals, ticktext };
  }
  return plain;
}
