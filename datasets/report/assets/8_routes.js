// Shows what the address names. A fragment without a leading slash is a place in the overview.

const overview = document.getElementById("overview");
const view = document.getElementById("view");
const reportTitle = document.title;
const scrolled = new Map();

function pageFor([first, id, , rolloutId], query) {
  const list = [TASKS, FINDINGS, OFFENDERS].find(({ name }) => name === first);
  if (list) return listPage(list, query);
  if (first === "task" && id) return rolloutId ? rolloutPage(rolloutId, id) : taskPage(id);
  if (first === "rollout" && id) return rolloutPage(id);
  return el("p.absent", {}, "This report has no such page.");
}

async function build(wanted) {
  const [, path, query] = /^#\/([^?]*)\??(.*)$/s.exec(wanted);
  try {
    return await pageFor(path.split("/").map(decodeURIComponent), new URLSearchParams(query));
  } catch (error) {
    return el("p.absent", {}, `This page cannot be opened: ${error.message}. The link or the `,
      "file may have been cut short, or the browser may be too old.");
  }
}

async function route() {
  const wanted = location.hash;
  const isOverview = !wanted.startsWith("#/");
  const page = isOverview ? [] : await build(wanted);
  if (wanted !== location.hash) return; // a later click has overtaken this one
  const wasHidden = overview.hidden;
  view.replaceChildren(el("div.stack", {}, page));
  [overview.hidden, view.hidden] = [!isOverview, isOverview];
  document.title = isOverview ? reportTitle : view.querySelector("h1")?.textContent ?? reportTitle;
  const tab = isOverview ? "#top" : wanted.replace(/^#\/(task|rollout)\/.*/s, "#/tasks");
  for (const each of document.querySelectorAll(".tabs a")) {
    each.ariaCurrent = tab.startsWith(each.getAttribute("href")) ? "page" : null;
  }
  const place = isOverview && document.getElementById(wanted.slice(1));
  if (!isOverview || wasHidden) {
    if (scrolled.has(wanted)) scrollTo(0, scrolled.get(wanted));
    else if (place) place.scrollIntoView();
    else scrollTo(0, 0);
  }
  view.dataset.shows = wanted;
}

// Back returns to where a link was clicked, and the link's own page starts at its top.
addEventListener("click", ({ target }) => {
  const next = target.closest("a")?.getAttribute("href");
  if (next) scrolled.set(location.hash, scrollY).delete(next);
});
addEventListener("hashchange", route);
document.documentElement.classList.add("scripted");
route();
