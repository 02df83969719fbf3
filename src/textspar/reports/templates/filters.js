// The list of examples: its search, its filters and its pages.
const PAGE = 20;
const [search, list, count, more] = ["search", "examples", "count", "more"].map(id => document.getElementById(id));
const selects = [...document.querySelectorAll("#filters select")], controls = [search, ...selects];
const haystacks = data.cards.map(card =>
  [side(card, false), side(card, true), ...[...card.before, ...card.after].map(plain)].join("\n").toLowerCase());
let found = [];

function showMore() {
  const shown = list.children.length;
  list.append(...found.slice(shown, shown + PAGE).map(item => drawExample(item, search.value.toLowerCase())));
  more.hidden = list.children.length === found.length;
  const chosen = selects.filter(each => each.value).map(each => `${each.name}: ${each.selectedOptions[0].text}`);
  if (search.value) chosen.push(`text: “${search.value}”`);
  const amount = found.length ? `Showing ${list.children.length} of ${found.length.toLocaleString("en")}` : "No example matches";
  count.textContent = chosen.length ? `${amount} (${chosen.join("; ")}).` : `${amount}.`;
  return list.children[shown];
}

function refresh() {
  const sought = search.value.toLowerCase();
  found = data.items.filter(item => selects.every(each => !each.value || item.keys[each.name] === each.value)
    && item.cards.some(([, number]) => haystacks[number].includes(sought)));
  list.replaceChildren();
  showMore();
}

// The browser would restore the controls after Back, but not the list. So the history keeps them, for both.
for (const control of controls) {
  control.value = history.state?.[control.name] ?? control.value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  control.oninput = () => {
    refresh();
    history.replaceState(Object.fromEntries(controls.map(each => [each.name, each.value])), "");
  };
}
more.onclick = () => Object.assign(showMore(), { tabIndex: -1 }).focus();
refresh();
