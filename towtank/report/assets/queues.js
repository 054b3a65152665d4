// A small chart for each queue in each cluster: its use against its quota, and the work that waited in it.
// queues.py packs the data. A series is a list of steps, each a time and an amount.

const PANELS = 6;
// A quota that is this many times the peak would flatten the use, and is left off the chart.
const FAR_ABOVE = 20;
const AMOUNT_FORMATS = [0, 1, 2].map((maximumFractionDigits) => new Intl.NumberFormat("en-US", { maximumFractionDigits }));

function queueLink(name) {
  return link("queue", name, name);
}

function amountText(amount, unit) {
  return AMOUNT_FORMATS[amount < 10 ? 2 : amount < 100 ? 1 : 0].format(amount) + (unit && ` ${unit}`);
}

// The amount of a series at each of these times, which are in order.
function amountsAt(series, times) {
  let step = 0;
  return times.map((time) => {
    while (series[step + 1]?.[0] <= time) step++;
    return series[step][1];
  });
}

function quotaIsOffChart({ peak }, { quota }) {
  const amounts = quota.map(([, amount]) => amount).filter(Boolean);
  return peak > 0 && amounts.length > 0 && amounts.every((amount) => amount > FAR_ABOVE * peak);
}

// Work waits in a queue, and not in one of its flavours, so each flavour's chart has the same line for it.
function hasOtherFlavors(queue, { flavor }) {
  return queue.shares.some((each) => each.flavor !== flavor);
}

function usageFigure({ queue, share, series }, width, zoom) {
  const all = ["used", "borrowed", "quota", "limit", "waiting"].map((name) => series[name]);
  const x = [...new Set([...all.flat().map(([at]) => at), END])].sort((a, b) => a - b);
  const [used, borrowed, quota, limit, waiting] = all.map((each) => amountsAt(each, x)), amount = (value) => amountText(value, share.unit);
  const highest = Math.max(share.peak, ...(quotaIsOffChart(share, series) ? [] : quota));
  const top = 1.08 * Math.max(highest, ...limit.filter((value) => value <= 2 * highest)) || 1, mostWaiting = Math.max(1, ...waiting);
  const line = (name, y, look) => ({ name, x, y, mode: "lines", hoverinfo: "skip", line: { shape: "hv", ...look } });
  const area = (name, y, color) => ({ ...line(name, y, { width: 0, color }), fill: "tozeroy", fillcolor: color });
  const hovertext = x.map((at, index) => [
    `from ${lasting(at, 4)}`, `${amount(used[index])} used of ${amount(quota[index])}`,
    borrowed[index] && `${amount(borrowed[index])} borrowed`, waiting[index] && `${amountText(waiting[index], "")} waiting${hasOtherFlavors(queue, share) ? " for any flavour" : ""}`,
  ].filter(Boolean).join("\n"));
  const data = [
    // The queue's own part is drawn over its whole use, so what shows above it is borrowed.
    { ...area("used", used, share.mostBorrowed ? BORROWED : USED), hoverinfo: "text", hovertext },
    area("own", used.map((value, at) => value - borrowed[at]), USED),
    line("limit", limit.map((value, at) => (value > quota[at] ? value : null)), { width: 1.5, dash: "dot", color: BORROWED }),
    line("quota", quota, { width: 2, color: theme("ink") }), { ...area("waiting", waiting, IDLE), yaxis: "y2" },
  ];
  const layout = {
    height: 210, showlegend: false, hovermode: "x", hoverdistance: -1, margin: { l: 58, r: 18, t: 6, b: 24 },
    xaxis: { ...timeAxis(zoom ?? [0, END], width - 76), anchor: "y2", automargin: false },
    yaxis: { domain: [0.32, 1], range: [0, top], nticks: 5, automargin: false, ...(top > 1e4 && { tickformat: "~s" }), title: { text: share.unit || "used" }, ...(top < 4 && top > 1 && { dtick: 1 }) },
    yaxis2: axis({ domain: [0, 0.22], range: [0, mostWaiting], tickvals: [Math.floor(mostWaiting)], fixedrange: true, automargin: false, title: { text: "waiting" } }, 200),
  };
  return { data, layout };
}

function usageFacts({ queue, share, series }) {
  const amount = (value) => amountText(value, share.unit), quotas = series.quota.map(([, value]) => value).filter((value, at, all) => value !== all[at - 1]);
  const quota = quotas.length > 3 ? `${amount(Math.min(...quotas))} to ${amount(Math.max(...quotas))}` : quotas.map(amount).join(", then ");
  return el(
    "p.note", `Quota ${quota}${quotaIsOffChart(share, series) ? ", which is off the chart" : ""}. `,
    `Peak ${amount(share.peak)}, mean ${amount(share.meanUse)}. `,
    share.mostBorrowed > 0 && el("b", `Borrowed up to ${amount(share.mostBorrowed)}. `),
    queue.mostWaiting ? `${hasOtherFlavors(queue, share) ? "In the whole queue, for any of its flavours, up" : "Up"} to ${number(queue.mostWaiting)} waited, for ${lasting(queue.waited)} in all.` : "Nothing waited.",
    share.averaged && " The chart shows means.",
  );
}

// The resource of which a queue used the largest part in any cluster. A tie goes to one such as a GPU.
function fullestResource(copies) {
  const fullness = ({ meanUse, meanQuota, resource }) => (meanUse && Math.min(1, meanUse / meanQuota)) * (resource.includes("/") ? 1.01 : 1);
  return copies.flatMap(({ shares }) => shares).reduce((best, share) => (!best || fullness(share) > fullness(best) ? share : best), null)?.resource;
}

// There is one for each flavour that the queue had or used. If it had none at all, one panel says so.
function panelsOfResource(queue, resource) {
  const all = queue.shares.map((share, index) => ({ queue, share, index })).filter(({ share }) => share.resource === resource);
  const real = all.filter(({ share }) => share.peak || share.meanQuota);
  return real.length ? real : all.slice(0, 1);
}

// The queues in which work waited longest come first, each in all of its clusters.
function panelsOf(queues, resource) {
  const { clusters } = DATA.queues, waited = (copies) => copies.reduce((sum, queue) => sum + queue.waited, 0);
  return [...Map.groupBy(queues, ({ name }) => name).values()].sort((a, b) => waited(b) - waited(a)).flatMap((copies) => {
    const fullest = fullestResource(copies);
    return copies.sort((a, b) => clusters.indexOf(a.cluster) - clusters.indexOf(b.cluster)).flatMap((queue) => {
      if (resource) return panelsOfResource(queue, resource);
      return panelsOfResource(queue, queue.shares.some((share) => share.resource === fullest) ? fullest : fullestResource([queue]));
    });
  });
}

// The same few panels are used for every page.
function usagePanel(shelf) {
  let shown = null, asked = null;
  const heading = el("div"), facts = el("div"), plot = zoomable((width, zoom) => usageFigure(shown, width, zoom));
  const node = el("div.panel", heading, plot.node, facts);
  async function show(panel) {
    node.hidden = !(asked = panel);
    if (!panel) return;
    const { queue, share, index } = panel, { waiting, shares } = await shelf.get(`${queue.cluster}/${queue.name}`);
    if (panel !== asked) return;
    shown = { queue, share, series: { ...shares[index], waiting } };
    heading.replaceChildren(
      el("h3", queue.name, el("span.facts", ` in ${queue.cluster}`)),
      el("p.note", [share.resource, `flavour ${share.flavor}`, queue.cohort && `cohort ${queue.cohort}`].filter(Boolean).join(" · ")),
    );
    facts.replaceChildren(usageFacts(shown));
    await plot.show();
  }
  return { node, show };
}

async function queuesSection() {
  const [queues, shelf] = await Promise.all([unpacked(DATA.queues.rows), openShelf(DATA.queues.shelf)]);
  const panels = Array.from({ length: PANELS }, () => usagePanel(shelf)), grid = el("div.panels", panels.map(({ node }) => node));
  const pages = pager(PANELS, "chart", async (page) => {
    grid.ariaBusy = true;
    await Promise.all(panels.map((panel, at) => panel.show(page[at])));
    grid.ariaBusy = false;
  });
  const narrow = () => pages.set(panelsOf(
    queues.filter(({ name, cluster }) => ["", name].includes(byName.value) && ["", cluster].includes(byCluster.value)), byResource.value,
  ));
  const byName = choice("Queue", "All queues", sortedNames(queues.map(({ name }) => name)), narrow);
  const byCluster = choice("Cluster", "All clusters", DATA.queues.clusters, narrow);
  const byResource = choice("Resource", "The fullest resource", sortedNames(queues.flatMap(({ shares }) => shares.map(({ resource }) => resource))), narrow);
  const legend = el(
    "div.legend", el("span", swatch(USED), "used"), el("span", swatch(BORROWED), "borrowed"), el("span", el("span.stroke"), "quota"),
    el("span", styled(el("span.stroke.dotted"), { color: BORROWED }), "with its borrowing limit"), el("span", swatch(IDLE), "jobs and pods waiting in the whole queue"),
  );
  const section = card(
    "Queues", "Each queue's use against its quota. Those in which work waited longest come first.",
    el("div.controls", byName, byCluster, byResource), legend, grid, pages.node,
  );
  VIEWS.set("queue", async (name, { focus }) => {
    byName.value = queues.some((queue) => queue.name === name) ? name : "";
    byCluster.value = "";
    await narrow();
    if (focus) focusSection(section);
  });
  return section;
}
