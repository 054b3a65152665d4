// Choosing the pod or the job to show: by typing its name, or by a chip. `key` is its key in the address.

// `has(name)` says whether a name is whole, and `matching(text)` gives the names to offer meanwhile.
function nameSearch(key, label, has, matching) {
  const input = el("input"), options = Object.assign(el("datalist"), { id: `${key}-names` });
  Object.entries({ list: options.id, placeholder: `Any ${key}'s name`, "aria-label": label, type: "search", autocapitalize: "none" })
    .forEach(([name, value]) => input.setAttribute(name, value));
  function offer() {
    options.replaceChildren(...matching(input.value).slice(0, 50).map((value) => Object.assign(el("option"), { value })));
  }
  // Typing web-12 passes through web-1, which should not stay in the history.
  let typed = null;
  input.oninput = () => {
    const name = input.value;
    if (!has(name)) return offer();
    go(key, name, { replace: typed !== null && name.startsWith(typed) && location.hash === addressOf(key, typed) });
    typed = name;
  };
  // Not on "change": that also comes with a click elsewhere, and would redraw the link under the pointer.
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || !input.value.trim()) return;
    typed = null;
    go(key, input.value.trim());
  };
  input.onfocus = offer;
  return [input, options];
}

// Each entry has the `name` to go to, a `label`, and the text of its `wait` if it is to show one.
function chipsFor(key, entries) {
  const labels = shortenedApart(entries.map(({ label }) => label), 30);
  return entries.map(({ name, label, wait }, at) => Object.assign(
    button([labels[at], wait && [" ", el("span.wait", wait)]], () => go(key, name)), { title: label, value: name },
  ));
}

// A card that shows one pod or job at a time. `read(name)` gives its `name`, its `facts`, and if the page has it, its
// `timeline()` and the `details` to go under that. `first` is shown while the address names none.
function chosenCard({ key, title, note, search: [input, options], chipRows, first, read }) {
  const facts = Object.assign(el("p.chosen"), { tabIndex: -1, ariaLive: "polite" }), details = el("div");
  let chosen = null, asked = null;
  const lanes = lanesChart(() => chosen.timeline());
  const rows = chipRows.filter(([, chips]) => chips.length).map(([heading, chips]) => el("div.controls", el("span.facts", heading), chips));
  const section = card(title, note, el("div.controls", input, options), rows, facts, lanes.node, details);
  VIEWS.set(key, async (named, { focus }) => {
    const name = (asked = named ?? first), found = await read(name);
    if (name !== asked) return;
    // A link in here is about to be replaced, and the focus would fall back to the top of the page.
    if (details.contains(document.activeElement) || facts.contains(document.activeElement)) facts.focus({ preventScroll: true });
    chipRows.forEach(([, chips]) => chips.forEach((chip) => chip.setAttribute("aria-pressed", chip.value === found.name)));
    if (input.value !== name && input !== document.activeElement) input.value = "";
    facts.replaceChildren(el("span", found.facts));
    details.replaceChildren(el("div", found.details));
    lanes.node.hidden = !found.timeline;
    if (found.timeline) {
      chosen = found;
      await lanes.show();
    }
    if (focus) moveFocus(facts, section);
    section.dataset[key] = found.name;
  });
  return section;
}
