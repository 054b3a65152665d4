// The run's jobs: finding one by its name, and their table. jobs.py packs the data.

// By name. A job has its columns of jobs.csv, its `team`, and the `cause` that it waited for longest.
const JOBS = new Map();
const OUTCOMES = { started: "running", cut: "cut off" };

async function loadJobs() {
  const columns = await unpacked(DATA.jobs.columns), keys = Object.keys(columns);
  columns.name.forEach((name, at) => {
    const job = {};
    for (const key of keys) job[key] = columns[key][at];
    job.cause = DATA.causes[job.cause];
    JOBS.set(name, job);
  });
}

// A link to the job of this name, or else to the pod.
function workLink(name) {
  return JOBS.has(name) ? Object.assign(link("job", name, shortened(name, 60)), { title: name }) : podLink(name);
}

// Names are unique in a run, so `import` calls a second "train" "NAMESPACE.train" or "train-n2", and `serve` "train.2".
function givenName({ name, namespace }) {
  return (name.startsWith(`${namespace}.`) ? name.slice(namespace.length + 1) : name).replace(/(\.|-n)\d+$/, "");
}

// The jobs that "NAME" or "NAMESPACE/NAME" may mean. One that has exactly that name in the run comes first.
function jobsNamed(text) {
  const [name, namespace] = text.split("/").reverse();
  const found = [...JOBS.values()].filter((job) => (
    job.name.includes(name) && (namespace ?? job.namespace) === job.namespace && (job.name === name || givenName(job) === name)
  ));
  return found.sort((a, b) => (b.name === name) - (a.name === name));
}

// Each word must be in one of the job's texts.
function jobsMatching(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return [...JOBS.values()].filter((job) => words.every((word) => {
    job.texts ??= [
      `${job.namespace}/${job.name}`, `${job.namespace}/${givenName(job)}`, job.team, job.cluster_queue, job.cluster, outcomeOf(job),
      job.cause?.title, job.evictions ? "evicted" : "",
    ].join(" ").toLowerCase();
    return job.texts.includes(word);
  }));
}

function outcomeOf({ outcome, failure }) {
  return failure ? `failed (${failure})` : OUTCOMES[outcome] ?? outcome;
}

function jobsSection() {
  const text = (heading, field, cell = (job) => job[field]) => ({ heading, key: (job) => job[field], cell });
  const time = (heading, field) => ({ ...text(heading, field, (job) => timeCell(job[field], { atLeast: field === "waited" && job.atLeast })), numeric: true });
  const count = (heading, field) => ({ ...text(heading, field, (job) => el(job[field] > (field === "runs") ? "b" : "span", number(job[field]))), numeric: true });
  const all = [...JOBS.values()], varies = (field) => all.some((job) => job[field] !== all[0][field]);
  const grid = sortableTable([
    { ...text("Job", "name", (job) => workLink(job.name)), wide: true }, text("Team", "team"),
    varies("cluster_queue") && text("Queue", "cluster_queue"), varies("cluster") && text("Cluster", "cluster"),
    time("Submitted", "created"), time("Started", "started"), time("Finished", "finished"), time("Wait", "waited"),
    { heading: "Main cause", wide: true, key: ({ cause }) => cause?.title ?? "", cell: ({ cause }) => cause && causeLabel(cause) },
    count("Evictions", "evictions"), count("Runs", "runs"),
    { heading: "Outcome", key: outcomeOf, cell: (job) => el(["finished", "started"].includes(job.outcome) ? "span" : "span.bad", outcomeOf(job)) },
  ].filter(Boolean), "Wait", 10, "job");
  const narrow = () => grid.set(jobsMatching(filter.value).filter(({ team }) => ["", team].includes(byTeam.value)));
  const filter = Object.assign(el("input"), { type: "search", placeholder: "Name, cause, outcome…", ariaLabel: "Filter the jobs", oninput: narrow });
  const byTeam = choice("Team", "All teams", sortedNames(all.map(({ team }) => team)), narrow);
  const section = card("Jobs", "A heading sorts by its column, and a name leads to the job's timeline. Times count from the start of the run.", el("div.controls", filter, byTeam), grid.node);
  VIEWS.set("team", (name, { focus }) => {
    [byTeam.value, filter.value] = [all.some(({ team }) => team === name) ? name : "", ""];
    narrow();
    if (focus) focusSection(section);
  });
  return section;
}
