// A list that is searched, filtered, sorted and paged. Its state is the address's query.

const PAGE_ROWS = 50;
const MOST_CHOICES = 500; // the search box finds the rest

// A filter is {name, title}, for a column, or has `choices` that map each name to a test of a row.
function choiceBox(list, rows, filter, chosen) {
  const choices = once(`${list.name} by ${filter.name}`, () => {
    const tally = new Map();
    const add = (value, more) => value != null && tally.set(value, (tally.get(value) ?? 0) + more);
    filter.choices?.forEach((test, name) => add(name, rows.filter(test).length));
    if (!filter.choices) rows.forEach((row) => add(row[filter.name], 1));
    const found = [...tally].filter(([, number]) => number);
    return filter.choices ? found : found.sort((a, b) => b[1] - a[1]).slice(0, MOST_CHOICES);
  });
  const isKnown = !chosen || choices.some(([value]) => value === chosen);
  const label = filter.verbatim ? String : words;
  return el("select", { name: filter.name, ariaLabel: filter.title },
    el("option", { value: "" }, `${filter.title}: any`),
    choices.map(([value, number]) =>
      el("option", { value, selected: value === chosen }, `${label(value)} (${count(number)})`)),
    !isKnown && el("option", { value: chosen, selected: true }, label(chosen)));
}

function sorted(list, rows, sort) {
  const key = sort.replace(/^-/, "");
  if (!list.columns.some((column) => column.key === key)) return rows;
  const sign = sort[0] === "-" ? -1 : 1;
  return once(`${list.name} in order of ${sort}`, () =>
    rows.slice().sort(({ [key]: a }, { [key]: b }) =>
      (a == null) - (b == null) || sign * ((a > b) - (a < b))));
}

function matching(list, rows, state) {
  let found = sorted(list, rows, state.sort ?? "");
  for (const { name, choices } of list.filters) {
    if (!state[name]) continue;
    const isEqual = (row) => row[name] === state[name];
    found = found.filter(choices?.get(state[name]) ?? isEqual);
  }
  for (const word of (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean)) {
    found = found.filter((row) =>
      (row.searched ??= list.searched.map((name) => row[name] ?? "").join("\n").toLowerCase())
        .includes(word));
  }
  return found;
}

async function listPage(list, query) {
  const rows = await rowsOf(list.name);
  const total = Number(document.body.dataset[list.name]);
  const state = Object.fromEntries(query);
  const results = el("div.results", {});
  const tally = el("p.tally", { role: "status" });

  function draw() {
    const found = matching(list, rows, state);
    const pages = Math.max(1, Math.ceil(found.length / PAGE_ROWS));
    const page = Math.min(pages, Math.max(1, parseInt(state.page) || 1));
    const to = (changes) => address([list.name], { ...state, ...changes });
    const turn = (text, number) => number >= 1 && number <= pages
      ? el("a.button", { href: to({ page: number }) }, text) : el("span.button", {}, text);
    const sorter = (column) => {
      const [up, down] = [column.key, `-${column.key}`];
      const [first, second] = column.numeric ? [down, up] : [up, down];
      const href = to({ sort: state.sort === first ? second : first, page: "" });
      const arrow = state.sort === up ? " ↑" : state.sort === down ? " ↓" : "";
      return column.key ? { ...column, title: el("a", { href }, column.title, arrow) } : column;
    };
    const shown = found.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS);
    tally.textContent = `${count(found.length)} of ${plural(rows.length, list.noun)}`;
    results.replaceChildren(
      shown.length ? table(list.columns.map(sorter), shown)
        : el("p.absent", {}, total ? "Nothing here matches." : inline(list.empty)),
      el("div.pager", { hidden: pages === 1 }, turn("Previous", page - 1),
        `Page ${count(page)} of ${count(pages)}`, turn("Next", page + 1)));
  }

  // The entry in the history is replaced, so that Back does not undo one letter at a time.
  function change({ target }) {
    Object.assign(state, { [target.name]: target.value, page: "" });
    history.replaceState(null, "", address([list.name], state));
    draw();
  }

  const search = { type: "search", name: "q", value: state.q ?? "", oninput: change };
  const boxes = list.filters.map((filter) => choiceBox(list, rows, filter, state[filter.name]));
  boxes.forEach((box) => (box.onchange = change));
  draw();
  return [
    el("h1", {}, list.title),
    note(list.about),
    rows.length < total && el("p.absent", {},
      `To stay small, this file lists the ${count(rows.length)} most notable of `,
      `${plural(total, list.noun)}. `, command("sql"), " reaches them all."),
    card(null,
      el("div.filters", {},
        el("input", { ...search, placeholder: list.hint, ariaLabel: "Search" }), boxes),
      tally, results),
  ];
}
