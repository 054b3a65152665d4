// The table of teams: how long each waited, and for what.

// Causes below this share of a team's waiting are in its bar, but are not named.
const NAMED_SHARE = 0.05;

function teamWait(team, figure) {
  return timeCell(team.wait[figure], { atLeast: team.lowerBounds.includes(`wait.${figure}`) });
}

function causeShares({ causes }) {
  const whole = causes.reduce((sum, [, length]) => sum + length, 0);
  return causes.map(([cause, length]) => ({ cause: DATA.causes[cause], share: length / whole }));
}

// Its length is the team's mean wait, beside the longest of any team.
function causeBar(team, longest) {
  const shares = causeShares(team);
  const parts = shares.map(({ cause, share }) => Object.assign(
    styled(el("div"), { width: `${share * 100}%`, background: causeColor(cause) }), { title: `${cause.title}: ${percent(share)}` },
  ));
  const named = shares.filter(({ share }, rank) => !rank || (rank < 4 && share >= NAMED_SHARE));
  return [
    styled(el("div.parts", parts), { width: `${(100 * team.wait.mean) / (longest || 1)}%` }),
    el("p.legend", named.map(({ cause, share }) => el("span", causeLabel(cause), ` ${percent(share)}`))),
  ];
}

// A sentence for the verdict, if the run has several teams.
function slowestTeam() {
  const [team, next] = DATA.teams.toSorted((a, b) => b.wait.mean - a.wait.mean), [main] = next ? causeShares(team) : [];
  return main && [
    "The team ", el("b", team.name), " waited longest: ", el("b", teamWait(team, "mean")), " on average. Its main cause: ",
    el("b.unbroken", causeLabel(main.cause)), ` (${percent(main.share)}).`,
  ];
}

function teams() {
  const longest = DATA.teams.reduce((most, team) => Math.max(most, team.wait.mean), 0), withJobs = new Set([...JOBS.values()].map((job) => job.team));
  const wait = (heading, figure) => ({ heading, numeric: true, key: (team) => team.wait[figure], cell: (team) => teamWait(team, figure) });
  const columns = [
    { heading: "Team", wide: true, key: (team) => team.name, cell: ({ name }) => (withJobs.has(name) ? link("team", name, name) : name) },
    DATA.queues && { heading: "Queue", key: (team) => team.queues.join(), cell: (team) => joined(team.queues.map(queueLink), ", ") },
    { heading: "Done", numeric: true, key: (team) => team.finished, cell: (team) => number(team.finished) },
    {
      heading: "Undone", numeric: true, key: (team) => team.undone,
      cell: (team) => Object.assign(el(team.undone ? "span.bad" : "span", number(team.undone)), { title: team.undoneText }),
    },
    wait("Mean wait", "mean"), wait("p50", "p50"), wait("p95", "p95"), wait("p99", "p99"), wait("Longest", "max"),
    { heading: "Why", wide: true, key: (team) => causeShares(team)[0]?.cause.title ?? "", cell: (team) => causeBar(team, longest) },
  ];
  const grid = sortableTable(columns.filter(Boolean), "Mean wait", 10, "team");
  const filter = Object.assign(el("input"), {
    type: "search", placeholder: "Filter the teams", ariaLabel: "Filter the teams",
    oninput: () => grid.set(DATA.teams.filter(({ name }) => name.includes(filter.value.trim().toLowerCase()))),
  });
  grid.set(DATA.teams);
  return card(
    "Teams", "A wait is all the time between submission and finish in which a job or a lone pod was not running whole. A bar is the mean wait, by cause.",
    DATA.teams.length > 10 && el("div.controls", filter), grid.node,
  );
}
