// Long lists on a run's page: the choices that narrow them, their pages, and tables that sort by any column.

const BY_NAME = new Intl.Collator("en", { numeric: true }).compare;

// Its first option, which is worded by `all`, has the value "".
function choice(label, all, values, onchange) {
  const options = [new Option(all, ""), ...values.map((value) => new Option(value, value))];
  return Object.assign(el("select", options), { ariaLabel: label, onchange, hidden: values.length < 2 });
}

function sortedNames(names) {
  return [...new Set(names)].sort(BY_NAME);
}

// `showPage(items)` is called with each page that is turned to. `set` starts a new list at its first page.
function pager(size, noun, showPage) {
  let items = [], first = 0;
  function turn(to) {
    if (to && (to < 0 || to >= items.length)) return null;
    first = to;
    setUsable(previous, first > 0);
    setUsable(next, first + size < items.length);
    previous.hidden = next.hidden = items.length <= size;
    const range = `${number(first + 1)} to ${number(Math.min(first + size, items.length))}`;
    place.textContent = items.length ? `${range} of ${counted(items.length, noun)}` : `No ${noun} matches.`;
    node.hidden = items.length > 0 && items.length <= size;
    return showPage(items.slice(first, first + size));
  }
  const previous = button("Previous", () => turn(first - size)), next = button("Next", () => turn(first + size));
  const place = Object.assign(el("span.facts.place"), { ariaLive: "polite" }), node = el("div.controls", previous, next, place);
  return {
    node,
    set(all) {
      items = all;
      return turn(0);
    },
  };
}

// A column has a `heading`, and gives each row's `cell` and the `key` to sort by. A `numeric` one sorts largest first,
// and there null, which means never, is the largest. A `wide` one gets a line to itself on a phone.
function sortableTable(columns, sortedBy, size, noun) {
  let rows = [], column = columns.find(({ heading }) => heading === sortedBy), descending = true;
  const tagged = (tag, { numeric, wide }, content) => el(tag + (numeric ? ".number" : "") + (wide ? ".wide" : ""), content);
  const cell = (row, each) => {
    const node = tagged("td", each, each.cell(row));
    node.dataset.heading = each.heading;
    return node;
  };
  const body = el("tbody"), pages = pager(size, noun, (page) => body.replaceChildren(...page.map((row) => el("tr", columns.map((each) => cell(row, each))))));
  const headings = columns.map((each) => tagged("th", each, Object.assign(el("button", each.heading), {
    onclick() {
      [column, descending] = [each, each === column ? !descending : Boolean(each.numeric)];
      sort();
    },
  })));
  function sort() {
    headings.forEach((node, at) => (node.ariaSort = columns[at] !== column ? null : descending ? "descending" : "ascending"));
    const compare = column.numeric ? (a, b) => (a ?? Number.MAX_VALUE) - (b ?? Number.MAX_VALUE) : BY_NAME;
    const keyed = rows.map((row) => [column.key(row), row]).sort(([a], [b]) => (descending ? compare(b, a) : compare(a, b)));
    pages.set(keyed.map(([, row]) => row));
  }
  return {
    node: el("div", el("div.scrolls", el("table.sortable", el("thead", el("tr", headings)), body)), pages.node),
    set(all) {
      rows = all;
      sort();
    },
  };
}
