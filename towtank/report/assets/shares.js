// The table that divides one pod's or one job's wait among its causes, with a row for each.
// A share has a `cause`, its `total` seconds and a `target`. `noteOf(shares)` gives a line to go under a row's words.

// Whole numbers in proportion to `parts` that add up to `total`. Those with the largest fractions are rounded up.
function apportioned(parts, total) {
  const sum = parts.reduce((all, part) => all + part, 0), exact = parts.map((part) => (part * total) / sum);
  const rounded = exact.map(Math.floor), missing = total - rounded.reduce((all, part) => all + part, 0);
  [...exact.keys()].sort((a, b) => (exact[b] % 1) - (exact[a] % 1)).slice(0, missing).forEach((at) => rounded[at]++);
  return rounded;
}

// The shares differ only in their details, and the largest comes first.
function causeRow(shares, noteOf) {
  const [{ cause, target }] = shares, note = noteOf(shares);
  const mostly = shares.some((share) => share.cause !== cause && share.total >= 0.05 * shares[0].total) ? "above all, " : "";
  return {
    total: shares.reduce((sum, { total }) => sum + total, 0),
    name: cause.title,
    title: causeLabel(cause),
    text: [
      cause.meaning.replaceAll("{targets}", () => target), cause.detail && ` (${mostly}${cause.detail})`,
      note && el("p.note", note),
    ],
  };
}

function smallCausesRow(rows) {
  return {
    total: rows.reduce((sum, { total }) => sum + total, 0),
    title: counted(rows.length, "smaller cause"),
    text: el("p.note", joined(rows.map(({ name, total }) => el("span.unbroken", `${name} ${seconds(total)}`)), ", ")),
  };
}

// The waits and the shares are rounded so that each column adds up to the last row.
function causesTable(shares, waited, noteOf) {
  const alike = Map.groupBy(shares.filter(({ total }) => total > 0), ({ cause }) => `${cause.kind}: ${cause.title}`);
  const all = [...alike.values()].map((own) => causeRow(own, noteOf)).sort((a, b) => b.total - a.total), small = all.filter(({ total }) => total < 0.01 * waited);
  if (!all.length) return "";
  const rows = small.length > 1 ? [...all.slice(0, -small.length), smallCausesRow(small)] : all;
  const digits = waited < 10 ? 3 : 2, whole = Math.round(waited * 10 ** digits), totals = rows.map(({ total }) => total);
  const waits = apportioned(totals, whole), tenths = apportioned(totals, 1000);
  const cells = (wait, share) => [`${number(wait / 10 ** digits, digits)} s`, `${number(share / 10, 1)}%`];
  return table(
    ["Cause", "What happened", "Wait", "Share"], rows.map(({ title, text }, at) => [title, text, ...cells(waits[at], tenths[at])]),
    [2, 3], ["The whole wait", "", ...cells(whole, 1000)],
  );
}
