// One rollout: its verdicts, its patch and its transcript.

function neighbours(task, id) {
  const all = task?.rollouts ?? [];
  const at = all.findIndex((rollout) => rollout.rollout_id === id);
  const turn = (text, other) => other
    ? el("a.button", { href: address(["task", task.task_id, "rollout", other.rollout_id]) }, text)
    : el("span.button", {}, text);
  return at >= 0 && all.length > 1 && el("span.pager", {},
    turn("Previous", all[at - 1]), `${at + 1} of ${all.length}`, turn("Next", all[at + 1]));
}

function verdictCard(rollout) {
  const reason = { title: "Reason", cell: (row) => inline(row.reason) };
  const outcome = { title: "Outcome", cell: (row) => badge(row.outcome) };
  const version = { title: "Verifier", cell: (row) => `v${row.verifier_version}` };
  const kind = { title: "Constraint", cell: (row) => words(row.kind) };
  const { verdicts = [], constraints } = rollout;
  const isAllSaid = verdicts.length === 1 && verdicts[0].outcome === rollout.outcome;
  return card("Verdict",
    el("p", {}, inline(rollout.reason ?? rollout.waiting ?? "It has no current verdict.")),
    verdicts.length > 0 && !isAllSaid && table([version, outcome, reason], verdicts),
    constraints && table([kind, outcome, reason], constraints));
}

async function rolloutPage(id, taskId) {
  const own = await detailsOf("rollout", id);
  taskId = own?.task_id ?? taskId;
  const task = await detailsOf("task", taskId);
  const rollout = own ?? task?.rollouts?.find((each) => each.rollout_id === id);
  const offenders = (await rowsOf("offenders")).filter((each) => each.id === id);
  const known = task?.evidence?.filter((found) => found.rollout_id === id) ?? [];
  const findings = known.length ? known
    : (await rowsOf("findings")).filter((found) => found.rollout_id === id);
  return [
    el("p.crumbs", {},
      el("span", {}, link(["tasks"], "Tasks"), " / ",
        taskId && [link(["task", taskId], inline(task?.title || taskId)), " / "], code(id)),
      neighbours(task, id)),
    el("h1", {}, rollout ? `Rollout of ${policy(rollout)}` : `Rollout ${id}`),
    rollout && verdict(rollout),
    rollout && facts([
      ["Effort", rollout.effort], ["Overlay", rollout.overlay_id], ["Turns", rollout.turns],
      ["Trainable tokens", rollout.trainable_tokens != null
        && count(rollout.trainable_tokens) + (rollout.nominal_cost ? " nominal" : "")],
      ["Cost", dollars(rollout)], ["Stopped", rollout.stop_reason && words(rollout.stop_reason)],
      ["Verifier", rollout.verifier_version && `v${rollout.verifier_version}`],
      ["Its harness said", { true: "solved", false: "not solved" }[rollout.reported_success]],
      ["Origin", rollout.origin], ["Stored", rollout.created_at],
    ]),
    rollout && verdictCard(rollout),
    failedChecks(offenders),
    findings.length > 0 && card("Findings", findings.map((found) => findingBox(found, taskId))),
    own ? [
      card("Patch", own.patch ? diff(own.patch) : note("It has no patch.")),
      card("Transcript",
        own.conversation.length ? transcript(own.conversation) : note("None was stored.")),
      own.final_message && card("Final message", prose(own.final_message)),
    ] : leftOut("Its patch and transcript are", id),
  ];
}
