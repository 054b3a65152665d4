// The part of the report's address after "#", such as #pod=NAME, says what is shown. Links and Back change it.

// For each key, `show(name, {focus})`. The name is null when the address gives none.
const VIEWS = new Map();
let shownAddress = null;

function addressOf(key, name) {
  return `#${new URLSearchParams({ [key]: name })}`;
}

async function showAddress({ focus }) {
  const first = shownAddress === null;
  shownAddress = location.hash;
  // Marks this entry of the history, to tell Back and Forward from an address that was typed.
  history.replaceState({ visited: true }, "");
  const named = new URLSearchParams(location.hash.slice(1));
  // A link to a finding leaves the chosen pod as it is.
  const keys = [...VIEWS.keys()], changed = keys.filter((key) => named.get(key));
  // The others come first, since they may move the one that is to be scrolled to.
  const others = first || !changed.length ? keys.filter((key) => !changed.includes(key)) : [];
  await Promise.all(others.map((key) => VIEWS.get(key)(null, { focus: false })));
  await Promise.all(changed.map((key) => VIEWS.get(key)(named.get(key), { focus })));
}

function go(key, name, { focus = false, replace = false } = {}) {
  const address = addressOf(key, name);
  if (address !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", new URL(address, location.href));
  return showAddress({ focus });
}

function link(key, name, text) {
  const node = Object.assign(el("a.link", text), { href: addressOf(key, name) });
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(key, name, { focus: true });
  };
  return node;
}

function moveFocus(node, section) {
  node.focus({ preventScroll: true });
  section.scrollIntoView();
}

// After Back or Forward the browser restores the scroll position itself.
addEventListener("hashchange", () => location.hash !== shownAddress && showAddress({ focus: !history.state?.visited }));
