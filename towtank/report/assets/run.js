// Puts a run's report together, and lists its contents.

function focusSection(section) {
  moveFocus(Object.assign(section.querySelector("h2"), { tabIndex: -1 }), section);
}

// Each has an id, a name in the contents, and its cards. Those that the run has nothing for are left out.
async function sections() {
  if (!RUN.pods.created) return DATA.checks.length ? [["findings", "Findings", findings()]] : [];
  if (DATA.jobs) await loadJobs();
  return [
    (DATA.teams.length > 1 || DATA.jobs) && ["teams", "Teams", teams()],
    ["causes", "Causes", causes()],
    DATA.queues && ["queues", "Queues", await queuesSection()],
    DATA.jobs && ["jobs", "Jobs", jobsSection()],
    DATA.jobs && ["job", "A job's timeline", jobSection()],
    ["pod", "A pod's timeline", await podSection()],
    ["findings", "Findings", findings()],
    ["scheduling", "Scheduling", schedulingSection()],
    DATA.targets.rows.length && END && ["targets", "Targets", heatMap()],
    DATA.cost.rows.length && ["cost", "Cost", cost()],
  ].filter(Boolean);
}

async function page() {
  const all = await sections();
  all.forEach(([id, , node]) => (node.id = id));
  const contents = Object.assign(el("nav", all.map(([id, name]) => link("section", id, name))), { ariaLabel: "Contents", hidden: all.length < 2 });
  VIEWS.set("section", (name, { focus }) => {
    const [, , node] = all.find(([id]) => id === name) ?? [];
    if (node && focus) focusSection(node);
  });
  MAIN.append(header(), contents, ...warnings(), verdict(), ...all.map(([, , node]) => node));
  await Promise.all(DRAWINGS.map((drawing) => drawing()));
  await showAddress({ focus: true });
}

page().then(ready);
