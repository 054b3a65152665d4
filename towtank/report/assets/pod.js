// The report's section on one pod: choosing it, its timeline and its causes. timelines.py packs the data.

const FATES = { waiting: "still waiting after", deleted: "deleted after waiting", refused: "refused after" };

async function unpackPods() {
  const text = atob(DATA.timelines.packed), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const lines = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  // A pod that runs for good has a line for each time that it waited. The longest wait is shown.
  const parsed = lines.split("\n").filter(Boolean).map((line) => [JSON.parse(line).slice(0, 3), line]);
  return new Map(parsed.sort(([a], [b]) => a[2] - b[2]).map(([[name], line]) => [name, line]));
}

function readPod(line) {
  const [name, created, waited, placed, ended, fate, source, cluster, node, attempts, spans, shares, lanes, unshown] = JSON.parse(line);
  const time = (since) => (created + since) / 1000;
  const timed = (history) => history.map(([at, what, note]) => ({ at: time(at), what, note }));
  const causes = DATA.timelines.causes;
  return {
    name, fate, source, cluster, node, attempts, unshown, created: time(0), placed: time(placed), ended: time(ended), waited: waited / 1000,
    spans: spans.map(([start, end, state, cause, target]) => (
      { start: time(start), end: time(end), state, cause: causes[cause], target }
    )),
    shares: shares.map(([cause, total, queued, holder, target]) => (
      { cause: causes[cause], total: total / 1000, queued: queued / 1000, holder, target }
    )),
    lanes: lanes.map(([targets, count, changes, conditions, marks]) => (
      { targets, count, changes: timed(changes), conditions: timed(conditions), marks: timed(marks) }
    )),
  };
}

// A job is shown by one of its pods.
function podFor(name) {
  return DATA.podOfJob.find(([job]) => job === name)?.[1] ?? name;
}

function podLink(name) {
  return Object.assign(link("pod", podFor(name), shortened(name, 60)), { title: name });
}

function podFacts(pod) {
  const fate = FATES[pod.fate] ?? `scheduled on ${pod.cluster}${pod.node && ` (node ${pod.node})`} after`;
  const unshown = pod.unshown ? ` ${counted(pod.unshown, "more target")}: see towtank explain.` : "";
  const first = pod.fate === "scheduled" ? pod.placed - pod.created : pod.waited;
  const more = pod.waited - first >= 1 ? ` It waited ${seconds(pod.waited)} in all.` : "";
  return `${fate} ${seconds(first)} and ${counted(pod.attempts, "attempt")}.${more}${unshown}`;
}

// Whole numbers in proportion to `parts` that add up to `total`. Those with the largest fractions are rounded up.
function apportioned(parts, total) {
  const sum = parts.reduce((all, part) => all + part, 0), exact = parts.map((part) => (part * total) / sum);
  const rounded = exact.map(Math.floor), missing = total - rounded.reduce((all, part) => all + part, 0);
  [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1)).slice(0, missing).forEach((at) => rounded[at]++);
  return rounded;
}

function causeRow(pod, { cause, total, queued, holder, target }) {
  const targets = DATA.routine.includes(cause.kind) && pod.lanes.length > 1 ? "the targets" : target || "a target";
  const behind = holder && holder !== pod.name && [", longest behind ", podLink(holder)];
  return {
    total,
    title: [swatch(causeColor(cause.kind)), cause.title],
    text: [
      cause.text.replace("{targets}", () => targets),
      queued > 0 && el("p.note", swatch(STATES.queued[1]), `${seconds(queued)} of it in the queue`, behind),
    ],
  };
}

function smallCausesRow(shares) {
  return {
    total: shares.reduce((sum, { total }) => sum + total, 0),
    title: counted(shares.length, "smaller cause"),
    text: el("p.note", joined(shares.map(({ cause, total }) => el("span.unbroken", `${cause.title} ${seconds(total)}`)), ", ")),
  };
}

// The waits and the shares are rounded so that each column adds up to the last row.
function causesTable(pod) {
  const shares = pod.shares.filter(({ total }) => total > 0), small = shares.filter(({ total }) => total < 0.01 * pod.waited);
  if (!shares.length) return "";
  const grouped = small.length > 1 ? small : [];
  const rows = shares.filter((share) => !grouped.includes(share)).map((share) => causeRow(pod, share));
  if (grouped.length) rows.push(smallCausesRow(grouped));
  const digits = pod.waited < 10 ? 3 : 2, whole = Math.round(pod.waited * 10 ** digits), totals = rows.map(({ total }) => total);
  const waits = apportioned(totals, whole), tenths = apportioned(totals, 1000);
  const cells = (wait, share) => [`${number(wait / 10 ** digits, digits)} s`, `${number(share / 10, 1)}%`];
  return table(
    ["Cause", "What happened", "Wait", "Share"], rows.map(({ title, text }, at) => [title, text, ...cells(waits[at], tenths[at])]),
    [2, 3], ["The whole wait", "", ...cells(whole, 1000)],
  );
}

function podChips(pods) {
  const slowestFirst = pods.toSorted((a, b) => b.waited - a.waited), labels = shortenedApart(slowestFirst.map(({ name }) => name), 30);
  return slowestFirst.map(({ name, waited }, at) => Object.assign(
    el("button.chip", labels[at], " ", el("span.wait", seconds(waited))), { title: name, value: name, onclick: () => go("pod", name) },
  ));
}

function podSearch(pods) {
  const input = el("input"), options = Object.assign(el("datalist"), { id: "pod-names" });
  Object.entries({ list: options.id, placeholder: "Any pod's name", "aria-label": "Pod", type: "search" })
    .forEach(([name, value]) => input.setAttribute(name, value));
  function offer() {
    const matches = [...pods.keys()].filter((name) => name.includes(input.value)).slice(0, 50);
    options.replaceChildren(...matches.map((value) => Object.assign(el("option"), { value })));
  }
  // Typing web-12 passes through web-1, which should not stay in the history.
  let typed = null;
  input.oninput = () => {
    const name = input.value;
    if (!pods.has(name)) return offer();
    go("pod", name, { replace: typed !== null && name.startsWith(typed) && location.hash === addressOf("pod", typed) });
    typed = name;
  };
  // Not on "change": that also comes with a click elsewhere, and would redraw the link under the pointer.
  input.onkeydown = ({ key }) => {
    if (key !== "Enter" || !input.value.trim()) return;
    typed = null;
    go("pod", input.value.trim());
  };
  offer();
  return [input, options];
}

// The `suggested` pods get a chip each. The first of them is shown while the address names no pod.
async function podSection(suggested) {
  const section = card("One pod's timeline", "The pod's wait, coloured by cause, above what became of it in each target. Drag to zoom; double-click to zoom out.");
  section.id = "pod";
  MAIN.append(section);
  const pods = await unpackPods();
  if (!pods.size) return section.append(el("p.empty", "No pods were submitted."));

  const names = [...new Set(suggested)].filter((name) => pods.has(name));
  const [input, options] = podSearch(pods), chips = podChips(names.map((name) => readPod(pods.get(name))));
  const facts = Object.assign(el("p.chosen"), { tabIndex: -1, ariaLive: "polite" });
  const chart = el("div"), legend = el("div.legend"), causes = el("div.shares");
  section.append(el("div.controls", input, options, el("span.facts", "Slowest first:"), chips), facts, chart, legend, causes);

  let pod = null, zoom = null, watchingZoom = false;
  function figure(width) {
    const drawn = timelineFigure(pod, width, zoom);
    legend.replaceChildren(...drawn.legend);
    return drawn;
  }
  function onZoom(change) {
    zoom = change["xaxis.autorange"] ? null : [...chart.layout.xaxis.range];
    draw(chart);
  }

  async function show(name, { focus }) {
    name ??= names[0] ?? pods.keys().next().value;
    // A link in the table is about to be replaced, and the focus would fall back to the top of the page.
    if (causes.contains(document.activeElement)) facts.focus({ preventScroll: true });
    chips.forEach((chip) => chip.setAttribute("aria-pressed", chip.value === name));
    if (input.value !== name) input.value = "";
    chart.hidden = legend.hidden = causes.hidden = !pods.has(name);
    if (pods.has(name)) {
      [pod, zoom] = [readPod(pods.get(name)), null];
      facts.replaceChildren(el("b", `${name}:`), ` ${podFacts(pod)}`);
      causes.replaceChildren(causesTable(pod));
      await draw(chart, figure);
      if (!watchingZoom) watchingZoom = Boolean(chart.on?.("plotly_relayout", onZoom));
    } else {
      const full = pods.size < DATA.summary.pods.created;
      facts.replaceChildren(full ? `This page had no room for "${name}": try towtank explain.` : `The run has no pod "${name}".`);
    }
    if (focus) moveFocus(facts, section);
    section.dataset.pod = name;
  }
  VIEWS.set("pod", show);
}
