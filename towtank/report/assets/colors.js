// Warm colours are for trouble, cool ones for the protocol's ordinary price.

const CAUSE_COLORS = {
  "missing-status": "#d13b3b", "unresponsive-target": "#9c2750", "no-verdict": "#e0705a", "target-error": "#b5542a",
  "prebind-race": "#e0862c", "unnoticed-room": "#e3b13c", "prebind-timeout": "#a8842c", "failed-attempt": "#c98a6b",
  "no-fit": "#8a63c4", "gated": "#b07cc6", "not-admitted": "#6d4c9f", "scheduler-down": "#4d5866", "lost": "#1c2733",
  "throttled": "#2e9670", "plugins": "#6aa84f", "filter": "#2f6fbd", "reserve": "#8fb8e8", "prebind": "#3aa6b9",
};

function causeColor(kind) {
  return CAUSE_COLORS[kind] ?? "#a9b4c0";
}

function swatch(color) {
  return styled(el("span.swatch"), { background: color });
}

// Flags are set as code, so that they are easy to copy.
function remedy(text) {
  const sentence = text[0].toUpperCase() + text.slice(1);
  return [...sentence.split(/(--with \S*\w(?: --with \S*\w)*)/).map((part, at) => (at % 2 ? el("code", part) : part)), "."];
}
