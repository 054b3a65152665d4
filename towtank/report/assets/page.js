// What every page shares: its data, its elements and its number formats.
// Strings reach the document only through `el`, which never reads them as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const MAIN = document.querySelector("main");

// el("p.note", "text", child, ...). Children that are null, false or empty are left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function joined(items, separator) {
  return items.map((item, at) => [at > 0 && separator, item]);
}

// Rounds as Python does, so that a page agrees with the terminal: by the exact binary value, and a tie to even.
function number(value, digits = 0) {
  const mayBeTie = Number.isInteger(value * 2 ** (digits + 1));
  const format = { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return (mayBeTie ? value : Number(value.toFixed(digits))).toLocaleString("en-US", format);
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function seconds(value) {
  if (value > 0 && value < 0.0995) return `${number(value * 1000, value < 0.001 ? 1 : 0)} ms`;
  return `${number(value, value >= 1000 || value === 0 ? 0 : value >= 10 ? 1 : 2)} s`;
}

function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${number(share * 100)}%`;
}

// Cuts out the middle, since generated names usually differ at the end.
function shortened(name, length) {
  const head = Math.floor(length / 3);
  return name.length > length ? `${name.slice(0, head)}…${name.slice(head + 1 - length)}` : name;
}

// Shortens names that are shown together. Those that would look the same start where they begin to differ.
function shortenedApart(names, length) {
  const cut = names.map((name) => shortened(name, length));
  return names.map((name, at) => {
    const alike = names.filter((other, index) => other !== name && cut[index] === cut[at]);
    if (!alike.length) return cut[at];
    let shared = 0;
    while (alike.every((other) => other[shared] === name[shared])) shared++;
    const rest = name.slice(Math.max(0, shared - 3));
    return `…${rest.length < length ? rest : `${rest.slice(0, length - 2)}…`}`;
  });
}

function card(title, note, ...children) {
  return el("section.card", el("h2", title), note && el("p.note", note), ...children);
}

// `numbers` are the indexes of the columns to align right.
function table(headings, rows, numbers = [], total = null) {
  const row = (tag, cells) => el("tr", cells.map((cell, at) => el(numbers.includes(at) ? `${tag}.number` : tag, cell)));
  return el(
    "table", el("thead", row("th", headings)), el("tbody", rows.map((cells) => row("td", cells))),
    total && el("tfoot", row("td", total)),
  );
}

// Tells whatever prints or tests the page that it is fully drawn.
function ready() {
  document.body.dataset.ready = "true";
}
