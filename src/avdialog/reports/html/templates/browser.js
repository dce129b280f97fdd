// Filters and pages. Only one page of items is ever in the document.
const PAGE = 20;
const [TRIALS, EVERY] = ["trials", "every"];
const [list, cautions] = ["list", "cautions"].map((id) => document.getElementById(id));
const control = Object.fromEntries([...document.querySelectorAll(".filters [id]")].map((each) => [each.id, each]));
let [found, start] = [[], 0];

const current = () => data.runs[control.run.value];
const taskOf = (row) => data.questions[row.question].task;
const variantOf = (row) => `is ${row.variant ?? ""}`;
const strings = (value) => (typeof value === "string" ? value : Object.values(value ?? {}).map(strings).join("\n"));

function words(row) {
  const { key, truth, tag } = data.questions[row.question];
  const turns = row.turns?.map((each) => [each.user, each.reply]);
  const own = [row.text, row.thinking, row.answer, row.error, row.remarks, row.context, turns, row.verdicts?.map((v) => v.lines), row.timeline?.lanes];
  return (row.words ??= strings([key, truth, tag, data.prompts[row.prompt]?.map((message) => message[1]), own]).toLowerCase());
}

// Keeps the choice if it is still on offer.
function offer(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  if (options.some(([value]) => String(value) === chosen)) select.value = chosen;
}

function chooseRun() {
  const run = current();
  offer(control.task, [["", "all"], ...[...new Set(run.rows.map(taskOf))].map((task) => [task, task])]);
  const outcomes = new Set(run.rows.map((row) => row.outcome));
  if (/^\d/.test(control.outcome.value)) control.outcome.value = "";  // another run's cause
  offer(control.outcome, [
    ["", "all"], ...Object.entries(data.outcomes).filter(([name]) => outcomes.has(name)),
    ...run.causes.map((cause, number) => [number, `Cause: ${cause}`]),
  ]);
  const variants = new Map(run.rows.map((row) => [variantOf(row), row.variant ?? "repeat=1"]));
  offer(control.variant, [[TRIALS, "those that are scored"], [EVERY, "all, with side experiments"], ...variants]);
  control.variant.parentNode.hidden = variants.size < 2;
  const ours = run.imported ? ["These replies were made elsewhere, so the model may have had other prompts than ours."] : [];
  cautions.replaceChildren(...[...run.cautions, ...ours].map((each) => make("p.warning.small", {}, each)));
}

function filter() {
  const [task, outcome, variant, order] = ["task", "outcome", "variant", "order"].map((name) => control[name].value);
  const sought = control.search.value.trim().toLowerCase();
  found = current().rows.filter((row) =>
    (!task || taskOf(row) === task) &&
    (!outcome || row.outcome === outcome || row.causes?.includes(Number(outcome))) &&
    (variant === EVERY || (variant === TRIALS ? !row.arm : variantOf(row) === variant)) &&
    (!sought || words(row).includes(sought)));
  // Items without a score come last either way.
  if (order) found.sort((a, b) => (a.score === undefined) - (b.score === undefined) || order * (a.score - b.score) || 0);
  start = 0;
  show();
}

// The same item in the other runs on the same data.
function elsewhere(run, row) {
  const idOf = (each) => `${data.questions[each.question].key} ${variantOf(each)}`;
  const task = taskOf(row);
  return data.runs.flatMap((other) => {
    if (other === run || other.benchmark !== run.benchmark || other.fingerprints[task] !== run.fingerprints[task]) return [];
    const twin = (other.byId ??= new Map(other.rows.map((each) => [idOf(each), each]))).get(idOf(row));
    if (!twin) return [];
    const link = make(`a.key.${twin.outcome}`, { href: "#items" }, `${other.label}: ${data.outcomes[twin.outcome]}`);
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const here = link.closest("article");
      const [shown, heading] = [card(other, twin, elsewhere(other, twin)), make("b.whose", {}, other.label)];
      shown.firstChild.prepend(other === current() ? "" : heading);
      here.replaceWith(shown);
    });
    return [link];
  });
}

function show() {
  watcher.disconnect();
  // A browser allows only so many players, and frees one when it has no source.
  for (const each of list.querySelectorAll("audio, video")) {
    each.removeAttribute("src");
    each.load();
  }
  const end = Math.min(start + PAGE, found.length);
  list.replaceChildren(...found.slice(start, end).map((row) => card(current(), row, elsewhere(current(), row))));
  // A history's last lines are the ones that were replied to.
  for (const history of list.querySelectorAll(".history")) history.scrollTop = history.scrollHeight;
  for (const pager of document.querySelectorAll(".pager")) {
    const [previous, next, count] = pager.children;
    [previous.disabled, next.disabled] = [start === 0, end === found.length];
    count.value = found.length ? `${start + 1} to ${end} of ${found.length.toLocaleString("en")}` : "No item matches.";
  }
}

for (const each of Object.values(control)) {
  each.addEventListener("input", () => {
    if (each === control.run) chooseRun();
    filter();
  });
}
for (const button of document.querySelectorAll(".pager button")) {
  button.addEventListener("click", () => {
    start += PAGE * button.dataset.step;
    show();
    document.getElementById("items").scrollIntoView();
  });
}
for (const link of document.querySelectorAll("a[data-run]")) {
  link.addEventListener("click", () => {
    const { run, outcome } = link.dataset;
    control.run.value = run;
    chooseRun();
    control.outcome.value = outcome;
    control.variant.value = outcome in data.outcomes ? TRIALS : EVERY;
    control.task.value = control.search.value = "";
    filter();
  });
}
list.addEventListener("play", ({ target }) => {
  for (const other of target.muted ? [] : list.querySelectorAll("audio, video")) if (other !== target && !other.muted) other.pause();
}, true);

offer(control.run, data.runs.map((run, number) => [number, `${run.benchmark}: ${run.label}`]));
chooseRun();
filter();
