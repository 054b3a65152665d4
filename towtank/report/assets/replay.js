// A history beside its replay, and beside what a change would have made of it.

const SIDES = [["observed", "#8794a3"], ["replayed", "#3b7dd0"], ["changed", "#e0862c"]].filter(([side]) => DATA.teams[0][side]);
const TONES = { better: "span.good", worse: "span.bad", "": "span" };

// The unit in which a chart of these seconds reads best.
function unitOf(values) {
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  return most < 600 ? [1, "seconds"] : most < 7200 ? [60, "minutes"] : [3600, "hours"];
}

function verdict({ passed, text }, ...children) {
  return el(passed ? "section.card.verdict" : "section.card.verdict.troubled", el("h2", text), ...children);
}

// On a phone each row becomes a block, and each of its cells then shows its heading.
function body({ headings, rows, numbers, note }) {
  const last = note && el("p.facts", note);
  if (headings.length === 1) return [el("ul.sentences", rows.map(([[text]]) => el("li", text))), last];
  const marked = headings[0] === "Result" ? 0 : headings.length - 1;
  const grid = table(headings, rows.map(([cells, tone]) => cells.map((cell, at) => (at === marked ? el(TONES[tone], cell) : cell))), numbers);
  if (headings.length > 3 || (marked && !numbers.length)) {
    grid.classList.add("blocks");
    for (const row of grid.tBodies[0].rows) numbers.forEach((at) => (row.cells[at].dataset.heading = headings[at]));
  }
  grid.classList.toggle("tests", !marked);
  return [grid, last];
}

const cards = (tables) => tables.map((each) => card(each.title, "", body(each)));

function bars(node, figure) {
  const [size, unit] = unitOf([longest(figure)]);
  return draw(node, (width) => ({
    data: SIDES.map(([side, color]) => ({
      type: "bar", orientation: "h", name: side, hovertemplate: "%{x:,.1f}",
      marker: { color, pattern: { shape: DATA.teams.map((team) => (team[side].bounds.includes(figure) ? "/" : "")) } },
      y: DATA.teams.map((_, at) => at), x: DATA.teams.map((team) => team[side][figure] / size),
    })),
    layout: {
      showlegend: true, height: 100 + (14 + 12 * SIDES.length) * DATA.teams.length,
      xaxis: { title: { text: unit }, range: [0, 1.08 * longest(figure) / size] },
      yaxis: {
        autorange: "reversed", ticklabelstandoff: 6, showgrid: false, tickvals: DATA.teams.map((_, at) => at),
        ticktext: shortenedApart(DATA.teams.map((team) => team.name), Math.floor(width / 20)),
      },
    },
  }));
}

// A lower bound says little, and would flatten every other bar, so it may run off the chart.
function longest(figure) {
  return Math.max(1, ...DATA.teams.flatMap((team) => SIDES.map(([side]) => (team[side].bounds.includes(figure) ? 0 : team[side][figure]))));
}

function jobByJob(node) {
  const waits = DATA.jobs.flatMap((job) => job.slice(2)), [size, unit] = unitOf(waits), most = Math.max(1, ...waits) / size;
  const named = DATA.teams.slice(1, SERIES.length).map((team) => team.name);
  const groups = [...named, "other teams"].map((name) => [name, DATA.jobs.filter(([, team]) => (named.includes(team) ? team : "other teams") === name)]);
  return draw(node, () => ({
    data: [
      { x: [0, most], y: [0, most], mode: "lines", line: { color: theme("border"), width: 1 }, showlegend: false, hoverinfo: "skip" },
      ...groups.map(([name, jobs], at) => ({
        name, mode: "markers", marker: { size: 7, opacity: 0.8, color: SERIES[at] }, text: jobs.map(([job]) => job),
        x: jobs.map((job) => job[2] / size), y: jobs.map((job) => job[3] / size),
        hovertemplate: "%{text}: observed %{x:,.1f}, replayed %{y:,.1f}",
      })).filter((trace) => trace.x.length),
    ],
    layout: { showlegend: true, height: 360, xaxis: { title: { text: `observed ${unit}` } }, yaxis: { title: { text: `replayed ${unit}` } } },
  }));
}

function starts(node) {
  const [size, unit] = unitOf(DATA.starts.map((job) => job[3]));
  const spread = (from, to) => DATA.starts.map((job) => (job[to] - job[from]) / size), places = DATA.starts.map((_, at) => at);
  return draw(node, (width) => ({
    data: [{
      mode: "markers", marker: { size: 9, color: SERIES[0] }, hovertemplate: "%{x:,.1f}<extra></extra>", y: places,
      x: DATA.starts.map((job) => job[2] / size), error_x: { array: spread(2, 3), arrayminus: spread(1, 2), color: SERIES[0], width: 0, thickness: 3 },
    }],
    layout: {
      height: 80 + 24 * places.length, xaxis: { title: { text: `${unit} after the dump, from p10 to p90` }, rangemode: "tozero" },
      yaxis: {
        range: [places.length - 0.5, -0.5], ticklabelstandoff: 6, tickvals: places,
        ticktext: shortenedApart(DATA.starts.map(([name]) => name), Math.floor(width / 20)),
      },
    },
  }));
}

const [tests, ...misses] = DATA.tables.fit, [mean, p95, scatter, ranges] = [el("div"), el("div"), el("div"), el("div")];
const hatched = DATA.teams.some((team) => SIDES.some(([side]) => team[side].bounds.length)) ? "A hatched bar is a lower bound. " : "";
const barNote = hatched + (DATA.moreTeams ? `The table has ${counted(DATA.moreTeams, "more team")}.` : "");
MAIN.append(
  el("header", el("p.brand", "towtank replay"), el("h1", DATA.name), el("p.facts", DATA.heading)),
  ...(DATA.partial ? [el("p.warning", DATA.partial)] : []),
  ...(DATA.gate ? [verdict(DATA.gate, el("ul.sentences", DATA.gate.failures.map((each) => el("li", `${each}.`))))] : []),
  verdict(DATA.trust, body(tests)),
  el("div.pair.even", card("Mean wait", barNote, mean), card("95th percentile", barNote, p95)),
  ...cards([...DATA.tables.change, ...DATA.tables.past]),
  ...DATA.tables.waiting.map((each) => card(each.title, "", ranges, body(each))),
  card("Job by job", "Each job's observed wait, and its median over the seeds. On the line they agree.", scatter),
  ...cards([...misses, ...DATA.tables.caveats]),
);
Promise.all([bars(mean, "mean"), bars(p95, "p95"), jobByJob(scatter), DATA.starts.length && starts(ranges)]).then(ready);
