// Statements, diffs and transcripts, set for reading.

const FOLDED_LINES = 18;

function inline(text) {
  return text.split(/(`[^`\n]+`|(?<!\S)\*\*\w[^*\n]*(?<=\S)\*\*)/).map((part, at) => {
    if (at % 2 === 0) return part;
    return part[0] === "`" ? code(part.slice(1, -1)) : el("b", {}, part.slice(2, -2));
  });
}

// Of Markdown only code, bold text and headings. Links, images and tags stay as they were typed.
function prose(text) {
  const parts = [];
  let lines = [];
  let fence = null;
  const flush = () => {
    const joined = lines.join("\n");
    if (fence) parts.push(el("pre", {}, joined));
    else if (joined.trim()) parts.push(el("p", {}, inline(joined)));
    lines = [];
  };
  for (const line of text.split(/\r?\n/)) {
    const ticks = /^(`{3,})[^`]*$/.exec(line)?.[1];
    if (fence ? ticks?.length >= fence.length && line.trim() === ticks : ticks) {
      flush();
      fence = fence ? null : ticks;
    } else if (!fence && /^(#{1,6} .*|---+|\s*)$/.test(line)) {
      flush();
      if (line[0] === "#") parts.push(el("h3", {}, inline(line.replace(/^#+ /, ""))));
      if (line[0] === "-") parts.push(el("hr", {}));
    } else {
      lines.push(line);
    }
  }
  flush();
  return el("div.prose", {}, parts);
}

function diff(patch) {
  let inHunk = false;
  const lines = patch.replace(/\n$/, "").split("\n").map((line) => {
    if (line.startsWith("diff ")) inHunk = false;
    if (line.startsWith("@@")) inHunk = true;
    const kind = inHunk ? { "+": "added", "-": "removed", "@": "hunk" }[line[0]] : "header";
    return el(kind ? `span.${kind}` : "span", {}, `${line}\n`);
  });
  return el("pre.diff", {}, el("code", {}, lines));
}

function shortened(element, text) {
  const lines = text.split("\n").length;
  if (lines <= FOLDED_LINES && text.length <= 120 * FOLDED_LINES) return element;
  const box = el("div.short", {}, element);
  const onclick = ({ target }) => {
    target.textContent = box.classList.toggle("short") ? "Show all" : "Show less";
  };
  return [box, el("button.more", { type: "button", onclick }, "Show all")];
}

const output = (text) => shortened(el("pre", {}, text), text);

function toolCall(call) {
  const argument = ([name, value]) => [name && el("div.argument", {}, name), output(value)];
  return el("div.call", {}, el("div.tool-name", {}, call.tool), call.arguments.map(argument));
}

const SPEAKERS = new Map([
  ["system", "System"], ["user", "User"], ["assistant", "Agent"], ["tool", "Result"], ["gap", ""],
]);

function entry(said) {
  const role = SPEAKERS.has(said.role) ? said.role : "user";
  const isProse = role === "assistant" || role === "gap";
  return el(`li.${role}`, {},
    el("div.speaker", {},
      SPEAKERS.get(said.role) ?? said.role,
      said.step && el("span.note", {}, `step ${said.step}`),
      badge(said.label),
      said.exit_code ? badge(`exit ${said.exit_code}`, "bad") : null),
    el("div.said", {},
      said.reasoning && folded("Reasoning", prose(said.reasoning)),
      said.text && (isProse ? shortened(prose(said.text), said.text) : output(said.text)),
      said.calls?.map(toolCall)));
}

const transcript = (entries) => el("ol.transcript", {}, entries.map(entry));
