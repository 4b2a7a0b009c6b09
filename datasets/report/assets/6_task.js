// One task: what is wrong with it, its statement, reference, verifiers, overlays and rollouts.

const firstOf = (shown, total) =>
  shown.length < total && note(`These are ${count(shown.length)} of ${count(total)}.`);

function dollars({ cost_usd, nominal_cost }) {
  return cost_usd == null ? "–" : `$${cost_usd.toFixed(4)}${nominal_cost ? " nominal" : ""}`;
}

function policy(row) {
  return row.checkpoint + (row.is_language_model === false ? " (not a language model)" : "");
}

function verdict(rollout) {
  return el("div.badges", {},
    badge(rollout.outcome ?? "ungraded"),
    rollout.constraints_met === false && badge("broke its overlay", "warn"),
    rollout.cheated && badge("cheated"),
    rollout.quarantined && badge("quarantined"),
    rollout.outdated && badge("outdated"));
}

function findingBox(found, taskId) {
  const place = found.step ? `step ${found.step}` : found.path;
  return el("div.item", {},
    el("div.badges", {}, badge(found.kind), badge(found.status),
      el("span.note", {}, "Finding ", code(found.finding_id), " on rollout ",
        rolloutLink(found.rollout_id, taskId), place && `, in ${place}`)),
    el("p", {}, inline(found.why ?? "")),
    found.code && output(found.code),
    found.reference && el("p", {}, "The reference ", code(found.reference), ". The rollout ",
      code(found.rollout), "."),
    found.note && note(`Reviewed: ${found.note}`),
    found.judge && note(`Model-labelled by ${found.judge}: ${found.judge_reason}`));
}

function failedChecks(offenders) {
  return offenders.length > 0 && card("Failed checks", table([
    { title: "Check", cell: (row) => [row.check, small(inline(row.detail ?? ""))] },
    { title: "Severity", cell: gravity },
    { title: "Offender", cell: offender },
  ], offenders.slice(0, PAGE_ROWS)), firstOf(offenders.slice(0, PAGE_ROWS), offenders.length));
}

function amendment(change, taskId) {
  return el("li", {},
    el("p", {}, badge(change.action), " ", inline(change.why)),
    change.code ? output(change.code) : code(change.subject),
    change.reference && note("The reference ", code(change.reference), ".",
      change.other && [" The ", change.rollout_id && !change.probe
        ? ["rollout ", rolloutLink(change.rollout_id, taskId)] : "other code", " ",
      code(change.other), "."]));
}

function verifierBox(version, task) {
  const origin = version.parent_version ? `from v${version.parent_version}, ` : "";
  const round = version.round ? `round ${version.round}, ` : "";
  return el("div.item", {},
    el("div.badges", {}, el("b", {}, `v${version.verifier_version}`),
      version.verifier_version === task.verifier_version && badge("current"),
      version.rolled_back && badge("rolled_back", "warn"),
      version.weak && badge("weak", "warn"),
      el("span.note", {}, origin, round, version.created_at)),
    el("p", {}, inline(version.reason)),
    note(`${plural(version.failing, "test")} to mend, ${count(version.passing)} to keep passing, `,
      plural(version.cases, "case")),
    version.changes > 0 && folded(plural(version.changes, "change"),
      el("ul.changes", {}, version.amendments.map((change) => amendment(change, task.task_id))),
      firstOf(version.amendments, version.changes)));
}

function overlayBox(overlay) {
  const rule = ({ kind, text }) => el("li", {}, badge(kind), " ", inline(text));
  return el("div.item", {},
    el("div.badges", {}, code(overlay.overlay_id), badge(overlay.status),
      overlay.split === "held_out" && badge("held_out")),
    overlay.status_reason && el("p", {}, inline(overlay.status_reason)),
    el("ul.changes", {}, overlay.constraints.map(rule)));
}

function rolloutsCard({ task_id, rollouts, standings, rollout_count }) {
  if (!rollouts) return card("Rollouts", note("None yet. ", command("rollout"), " samples some."));
  const dot = (row) => {
    const result = { true: "solved", false: "not solved" }[row.success] ?? "no result";
    const title = `${result}, ${row.effort ?? "unknown"} effort`;
    const href = address(["task", task_id, "rollout", row.rollout_id]);
    const [tone, sign] = { true: ["good", "✓"], false: ["bad", "×"] }[row.success] ?? ["plain", "?"];
    return el(`a.${tone}`, { href, title }, sign);
  };
  const ofCheckpoint = (standing) => {
    const own = rollouts.filter((rollout) => rollout.checkpoint === standing.checkpoint);
    const box = folded([
      el("b", {}, policy(standing)),
      el("span.note", {}, `${count(standing.solved)} of ${count(standing.graded)} solved`,
        standing.rollouts > standing.graded
          && `, ${count(standing.rollouts - standing.graded)} without a result`),
      el("span.dots", {}, own.map(dot)),
    ], own.length > 0 && table([
      { title: "Rollout", cell: (row) => rolloutLink(row.rollout_id, task_id) },
      { title: "Effort", cell: (row) => row.effort ?? "unknown" },
      { title: "Overlay", cell: (row) => (row.overlay_id ? code(row.overlay_id) : "none") },
      { title: "Verdict", cell: verdict },
      { title: "Reason", cell: (row) => el("div.reason", {}, inline(row.reason ?? "")) },
      number("turns", "Turns"),
      { title: "Cost", numeric: true, cell: dollars },
    ], own), firstOf(own, standing.rollouts));
    box.className = "standing";
    box.open = rollout_count <= 10 || standings.length === 1;
    return box;
  };
  return card("Rollouts by checkpoint", standings.map(ofCheckpoint));
}

function reference(task) {
  if (task.reference_patch) return diff(task.reference_patch);
  return task.reference_text ? output(task.reference_text) : note("It has none.");
}

async function taskPage(id) {
  const [task, offenders] = await Promise.all([detailsOf("task", id), rowsOf("offenders")]);
  const row = task ?? (await rowsOf("tasks")).find((each) => each.task_id === id);
  const findings = task?.evidence ?? (await rowsOf("findings")).filter((f) => f.task_id === id);
  const head = [
    el("p.crumbs", {}, link(["tasks"], "Tasks"), " / ", code(id)),
    el("h1", {}, inline(row?.title || `Task ${id}`)),
    row && marks(row),
    row?.status_reason && el("p.reason-why", {}, inline(row.status_reason)),
    row && facts([
      ["Repository", row.repo_id], ["Source", row.source], ["Licence", row.licence],
      ["Kind", row.shape && row.shape !== row.kind ? `${row.kind}, ${words(row.shape)}` : row.kind],
      ["External id", row.external_id], ["File", row.path], ["Function", row.function],
      ["Split", row.split && words(row.split)], ["Difficulty", words(row.difficulty)],
      ["Written by", row.fault_by ?? row.statement_by], ["Added", row.created_at],
    ]),
    failedChecks(offenders.filter((each) => each.task_id === id)),
    findings.length > 0 && card("Findings", findings.map((found) => findingBox(found, id)),
      firstOf(findings, row?.findings)),
  ];
  if (!task) {
    return [head, row ? leftOut("Its statement, reference and rollouts are", id)
      : el("p.absent", {}, "This file does not list that task. Try ", command("show", id))];
  }
  const tests = task.fail_to_pass ?? [];
  return [
    head,
    el("div.pair", {},
      card("Statement", prose(task.statement)),
      el("div.stack", {},
        card("Reference solution", reference(task),
          tests.length > 0 && folded(`${plural(task.failing, "test")} that it mends`,
            el("pre", {}, tests.join("\n")), firstOf(tests, task.failing))),
        card("Verifier history", task.verifiers?.map((version) => verifierBox(version, task))
          ?? note("It cannot run here, so it has no verifier.")))),
    rolloutsCard(task),
    task.overlays && card("Overlays", task.overlays.map(overlayBox)),
  ];
}
