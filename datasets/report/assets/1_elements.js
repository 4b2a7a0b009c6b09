// Builds the page's elements. A string only ever becomes a text node, never markup.

function el(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const words = (name) => String(name).replaceAll("_", " ");
const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
const code = (text) => el("code", {}, text);
const note = (...children) => el("p.note", {}, children);

const TONES = new Map([
  ...["pass", "solved", "admitted", "mended", "current"].map((word) => [word, "good"]),
  ...["fail", "error", "quarantined", "cheat", "cheated"].map((word) => [word, "bad"]),
  ...["false_positive", "false_negative", "confirmed"].map((word) => [word, "bad"]),
  ...["warning", "unverified", "undecided", "open", "outdated"].map((word) => [word, "warn"]),
]);

function badge(word, tone = TONES.get(word) ?? "plain") {
  return word && el(`span.badge.${tone}`, {}, words(word));
}

function address(parts, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const tail = given.length ? `?${new URLSearchParams(given)}` : "";
  return `#/${parts.map(encodeURIComponent).join("/")}${tail}`;
}

const link = (parts, ...children) => el("a", { href: address(parts) }, children);
const taskLink = (id) => link(["task", id], code(id));

function rolloutLink(id, taskId) {
  return link(taskId ? ["task", taskId, "rollout", id] : ["rollout", id], code(id));
}

function card(title, ...children) {
  return el("section.card", {}, title && el("h2", {}, title), children);
}

function folded(summary, ...children) {
  return el("details", {}, el("summary", {}, summary), children);
}

function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  const pair = ([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value));
  return el("dl.facts", {}, known.map(pair));
}

// A column is {title, cell, numeric}.
function table(columns, rows) {
  const kind = (column) => (column.numeric ? ".n" : "");
  const heads = columns.map((column) => el(`th${kind(column)}`, {}, column.title));
  const cells = (row) => columns.map((column) => el(`td${kind(column)}`, {}, column.cell(row)));
  const body = el("tbody", {}, rows.map((row) => el("tr", {}, cells(row))));
  return el("div.scrolls", {}, el("table", {}, el("thead", {}, el("tr", {}, heads)), body));
}

function command(...given) {
  const quoted = (word) => (/^[\w@.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return el("code.command", {}, ["taskmill", ...given.map(quoted)].join(" "));
}

function leftOut(what, id) {
  const why = `${what} left out to keep this file small. In the workspace, run `;
  return el("p.absent", {}, why, command("show", id), " or write the report with a larger ",
    code("--max-mb"), ".");
}
