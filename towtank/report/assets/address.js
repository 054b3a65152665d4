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
  await Promise.all((first || !changed.length ? keys : changed).map((key) => (
    VIEWS.get(key)(named.get(key) || null, { focus: focus && changed.includes(key) })
  )));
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
