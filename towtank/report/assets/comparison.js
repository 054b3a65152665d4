// Two runs side by side, or two scenarios over several seeds.

const SIDES = [["A", "#8794a3"], ["B", "#3b7dd0"]];
const TONES = { better: "span.good", worse: "span.bad", "": "span" };

function verdict() {
  const [a, b] = DATA.findings, [, before, after] = DATA.headlines.find(([label]) => label.includes("wait p95"));
  const known = before !== "n/a" && after !== "n/a";
  const headline = `${known ? `The p95 wait went from ${before} s to ${after} s, and findings` : "Findings went"} from ${a} to ${b}`;
  const troubled = DATA.verdict ? DATA.regressed : DATA.worse || DATA.headlines.some((figure) => figure[4] === "worse");
  const figures = (rows, heading) => rows.length > 0 && el(
    "div.figures", heading && el("p.note", heading),
    rows.map(([label, inA, inB, change, tone, interval]) => el(
      "div", el("b", `${inA} → ${inB}`), el("span", label), el("p", el(TONES[tone], inA === inB && !/[≥/]/.test(inA) ? "no change" : change)),
      interval && el("p.note", interval),
    )),
  );
  return el(
    troubled ? "section.card.verdict.troubled" : "section.card.verdict",
    el("h2", headline), DATA.verdict && el(DATA.regressed ? "p.bad" : "p.good", DATA.verdict),
    figures(DATA.headlines), DATA.boundNote && el("p.note", DATA.boundNote), figures(DATA.waste, "Wasted in targets that were not chosen"),
  );
}

function tableCard({ title, headings, rows, numbers, note }) {
  const toned = rows.map(([cells, tone]) => cells.map((cell, at) => (at === numbers.at(-1) || cell === tone ? el(TONES[tone], cell) : cell)));
  return card(title, "", rows.length > 0 && table(headings, toned, numbers), note && el("p.facts", note));
}

const [input, ...results] = DATA.tables.map(tableCard);
const latency = el("div"), second = el("div"), byCause = DATA.causes.length > 0, hasWaits = DATA.runs.every((run) => run.wait.length);
MAIN.append(
  el(
    "header", el("p.brand", "towtank comparison"),
    el("h1", [...new Set(DATA.runs.map((run) => run.scenario))].join(" and ")),
    el("p.facts", `A: ${DATA.runs[0].name} · B: ${DATA.runs[1].name}`), DATA.method && el("p.facts", DATA.method),
  ),
  ...DATA.warnings.map((warning) => el("p.warning", warning)),
  verdict(),
  input,
  el(
    "div.pair.even",
    hasWaits
      ? card("Wait", `The time in which each job or lone pod was not running. Further left is better. ${DATA.boundNote && "Undone work is drawn at its wait so far, which is a lower bound."}`, latency)
      : card("Scheduling latency", "From submission to binding. Further left is better.", latency),
    byCause ? card("Why work waited", DATA.method ? "Summed over all work; the mean over the seeds." : "Summed over all work.", second) : card("Queue latency", "From submission to the first attempt.", second),
  ),
  // Tables with intervals need the whole width.
  ...(DATA.method ? results : [el("div.pair.even", results[0], el("div.stack", results.slice(1)))]),
);

function curves(node, key) {
  const data = SIDES.map(([name, color], side) => distribution(name, DATA.runs[side][key], color));
  return draw(node, () => ({ data, layout: DISTRIBUTION_AXES }));
}

function causeBars(node) {
  return draw(node, (width) => ({
    data: SIDES.map(([name, color], side) => ({
      type: "bar", orientation: "h", name, marker: { color }, hovertemplate: "%{x:,.1f} s",
      y: DATA.causes.map(([, title]) => wrapped(title, width / 3)), x: DATA.causes.map((cause) => cause[2 + side]),
    })),
    layout: {
      height: Math.max(300, 80 + 36 * DATA.causes.length),
      xaxis: { title: { text: "seconds waited" } }, yaxis: { autorange: "reversed", ticklabelstandoff: 6 },
    },
  }));
}

Promise.all([curves(latency, hasWaits ? "wait" : "scheduling"), byCause ? causeBars(second) : curves(second, "queue")]).then(ready);
