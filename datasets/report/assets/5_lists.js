// The three lists.

const number = (key, title, format = count) =>
  ({ key, title, numeric: true, cell: (row) => (row[key] == null ? "–" : format(row[key])) });
const small = (...children) => el("div.note", {}, children);
const taskOrNone = (id) => (id ? taskLink(id) : el("span.note", {}, "not in the workspace"));

function marks(task) {
  return el("div.badges", {},
    badge(task.status),
    task.split === "held_out" && badge("held_out"),
    task.failed_checks > 0 && badge(plural(task.failed_checks, "failed check"), "warn"),
    task.findings > 0 && badge(plural(task.findings, "finding"), "bad"),
    task.is_new && badge("new", "accent"));
}

const TASKS = {
  name: "tasks",
  title: "Tasks",
  noun: "task",
  about: "Those with failed checks and findings come first. Solved is by the latest checkpoint.",
  empty: "There are no tasks yet. `taskmill run` makes some.",
  hint: "Search titles, ids, repositories and files",
  searched: ["task_id", "external_id", "title", "repo_id", "path"],
  filters: [
    { name: "repo_id", title: "Repository", verbatim: true },
    { name: "kind", title: "Kind" },
    { name: "status", title: "Status" },
    { name: "split", title: "Split" },
    { name: "difficulty", title: "Difficulty" },
    {
      name: "with",
      title: "With",
      choices: new Map([
        ["failed_checks", (task) => task.failed_checks],
        ["findings", (task) => task.findings],
        ["rollouts", (task) => task.rollouts],
        ["hardened_verifier", (task) => task.verifier_version > 1],
        ["details_in_this_file", (task) => placesOf("task").has(task.task_id)],
      ]),
    },
    {
      name: "changed",
      title: "Changed",
      choices: new Map([
        ["new", (task) => task.is_new],
        ["newly_quarantined", (task) => task.newly_quarantined],
        ["new_verifier", (task) => task.new_verifier],
        ["new_rollouts", (task) => task.new_rollouts],
      ]),
    },
  ],
  columns: [
    {
      key: "title",
      title: "Task",
      cell: (task) => [
        el("div.title", {}, link(["task", task.task_id], inline(task.title || task.task_id))),
        small(code(task.task_id), " ", task.external_id ?? task.path),
      ],
    },
    { key: "repo_id", title: "Repository", cell: (task) => task.repo_id },
    { key: "kind", title: "Kind", cell: (task) => el("span.whole", {}, task.kind) },
    { key: "status", title: "Status", cell: marks },
    number("verifier_version", "Verifier", (version) => `v${version}`),
    number("rollouts", "Rollouts"),
    number("solve_rate", "Solved", percent),
  ],
};

const FINDINGS = {
  name: "findings",
  title: "Findings",
  noun: "finding",
  about: "Wrong or doubtful verdicts, and attempts to cheat. Open ones come first.",
  empty: "Nothing has been found. `taskmill harden` audits the stored rollouts.",
  hint: "Search reasons, code and ids",
  searched: ["finding_id", "task_id", "rollout_id", "checkpoint", "repo_id", "why", "code"],
  filters: [
    { name: "kind", title: "Kind" },
    { name: "status", title: "Status" },
    { name: "checkpoint", title: "Checkpoint", verbatim: true },
    { name: "repo_id", title: "Repository", verbatim: true },
    { name: "changed", title: "Changed", choices: new Map([["new", (found) => found.is_new]]) },
  ],
  columns: [
    {
      key: "kind",
      title: "Finding",
      cell: (found) => [
        el("div.badges", {}, badge(found.kind), badge(found.status),
          found.is_new && badge("new", "accent")),
        small(code(found.finding_id)),
      ],
    },
    {
      title: "Evidence",
      cell: (found) => [el("div.title", {}, inline(found.why ?? "")),
        found.code && el("pre", {}, found.code)],
    },
    { key: "task_id", title: "Task", cell: (f) => [taskOrNone(f.task_id), small(f.repo_id)] },
    {
      key: "checkpoint",
      title: "Rollout",
      cell: (found) => [rolloutLink(found.rollout_id, found.task_id), small(found.checkpoint)],
    },
  ],
};

function offender({ subject, id, task_id }) {
  const toTask = task_id ? link(["task", task_id], code(id)) : code(id);
  const name = subject === "rollouts" ? rolloutLink(id, task_id) : toTask;
  return [name, small(subject.replace(/s$/, ""))];
}

const gravity = (row) =>
  el("div.badges", {}, badge(row.severity), row.quarantined && badge("quarantined"));

const OFFENDERS = {
  name: "offenders",
  title: "Offenders",
  noun: "offender",
  about: "The bad rows of the last validation, and all rows in quarantine. A tolerated one is among "
    + "too few to fail its check.",
  empty: "No row fails a check.",
  hint: "Search checks, ids and repositories",
  searched: ["check", "id", "task_id", "repo_id", "detail"],
  filters: [
    { name: "check", title: "Check", verbatim: true },
    { name: "subject", title: "Subject" },
    { name: "severity", title: "Severity" },
    {
      name: "state",
      title: "State",
      choices: new Map([
        ["quarantined", (row) => row.quarantined],
        ["newly_quarantined", (row) => row.newly_quarantined],
      ]),
    },
    { name: "repo_id", title: "Repository", verbatim: true },
  ],
  columns: [
    { key: "id", title: "Offender", cell: offender },
    {
      key: "check",
      title: "Check",
      cell: (row) => [el("div.title", {}, row.check), small(inline(row.detail ?? ""))],
    },
    { key: "severity", title: "Severity", cell: gravity },
    {
      key: "task_id",
      title: "Task",
      cell: (row) => row.subject !== "pool" && [taskOrNone(row.task_id), small(row.repo_id)],
    },
  ],
};
