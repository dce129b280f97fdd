// Filters and pages. The URL holds the whole view, and the controls and the list are drawn from it.
const PAGE = 20;
const [section, list, cautions, legend, narrowed] = ["items", "list", "cautions", "items-legend", "narrowed"].map((id) => document.getElementById(id));
const filters = section.querySelector(".filters");
const control = Object.fromEntries([...filters.querySelectorAll("[id]")].map((each) => [each.id, each]));
const FIRST = String(Math.max(data.runs.findIndex((run) => !run.baseline), 0));
const BLANK = { run: FIRST, task: "", outcome: "", trial: "", search: "", order: "", page: "", item: "" };
let view = BLANK;

function parse(hash) {
  const asked = new URLSearchParams(hash.slice("#items?".length));
  const parsed = Object.fromEntries(Object.entries(BLANK).map(([name, value]) => [name, asked.get(name) ?? value]));
  if (!/^(0|[1-9]\d*)$/.test(parsed.run) || !data.runs[parsed.run]) parsed.run = FIRST;
  if (!["lowest", "highest"].includes(parsed.order)) parsed.order = "";
  return parsed;
}
const hashOf = (shown) => `#items?${new URLSearchParams(Object.entries(shown).filter(([, value]) => value))}`;
const itemLink = (run, item, row) => hashOf({ run: String(data.runs.indexOf(run)), item, trial: row.variant });

const taskOf = (row) => data.questions[row.question].task;
const trialOf = (row) => row.variant ?? "repeat=1";
const strings = (value) => (typeof value === "string" ? value : Object.values(value ?? {}).map(strings).join("\n"));

function words(row) {
  const { key, truth, tag, context } = data.questions[row.question];
  const turns = row.turns?.map((each) => [each.user, each.transcript, each.reply]);
  const own = [row.text, row.thinking, row.answer, row.error, row.remarks, row.unscored, row.context ?? context, turns];
  const more = [row.perceived?.map((stage) => stage[1]), row.verdicts?.map((v) => v.lines), row.timeline?.lanes];
  return strings([key, truth, tag, data.prompts[row.prompt]?.map((message) => message[1]), own, more]).toLowerCase();
}

// Every value of the outcome filter that keeps a row.
const outcomesOf = (run, row) => [
  row.outcome, data.notRight.includes(row.outcome) && "not_right", row.check && "check_failed",
  ...(row.causes ?? []).map((number) => `cause:${run.causes[number]}`)].filter(Boolean);

// A value that this run lacks stays chosen, so that no filter is dropped unseen.
function offer(name, options, lacking = (value) => value) {
  const all = options.some(([value]) => value === view[name]) ? options : [...options, [view[name], `${lacking(view[name])} (none in this run)`]];
  control[name].replaceChildren(...all.map(([value, label]) => new Option(label, value)));
}

function drawControls(run, rows) {
  const counts = new Map();
  for (const row of rows) for (const name of outcomesOf(run, row)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const named = new Map([["not_right", "all that is not right"], ...Object.entries(data.outcomes), ["check_failed", "a check question failed"]]);
  const title = (name) => named.get(name) ?? name.replace(/^cause:/, "Cause: ");
  const outcomes = [...named.keys(), ...run.causes.map((cause) => `cause:${cause}`)].filter((name) => counts.has(name) || name === view.outcome);
  offer("outcome", [["", "all"], ...outcomes.map((name) => [name, `${title(name)} (${(counts.get(name) ?? 0).toLocaleString("en")})`])]);
  const tasks = Object.entries(run.tasks).map(([task, [heading]]) => [task, heading]);
  offer("task", [["", "all"], ...tasks], (task) => data.runs.find((each) => Object.hasOwn(each.tasks, task))?.tasks[task][0] ?? task);
  const trials = Object.entries(run.trials).map(([variant, name]) => [variant || "repeat=1", name]);
  offer("trial", [["", "those that enter the scores"], ["all", "all, with side experiments"], ...trials]);
  control.trial.parentNode.hidden = trials.length < 2 && !view.trial;
  for (const [name, each] of Object.entries(control)) if (each.value !== view[name]) each.value = view[name];
  cautions.replaceChildren(...run.cautions.map((each) => make("p.warning.small", {}, each)));
}

// The same item in the other runs on the same data.
function elsewhere(run, row) {
  const idOf = (each) => `${data.questions[each.question].key} ${trialOf(each)}`;
  const task = taskOf(row);
  return data.runs.flatMap((other) => {
    if (other === run || other.benchmark !== run.benchmark || other.fingerprints[task] !== run.fingerprints[task]) return [];
    const twin = (other.byId ??= new Map(other.rows.map((each) => [idOf(each), each]))).get(idOf(row));
    return twin ? [[other, twin]] : [];
  });
}

// Explains the badges and terms of the cards that are shown.
function drawLegend(cards) {
  const shown = new Set(cards.flatMap(([row, others]) => [row, ...others.map((each) => each[1])].map((each) => each.outcome)));
  const badges = Object.keys(data.outcomes).filter((name) => shown.has(name))
    .map((name) => make("li", {}, make(`span.badge.${name}`, {}, data.outcomes[name]), ` ${data.meanings[name]}.`));
  const rows = cards.map(([row]) => row);
  const terms = new Map(rows.flatMap((row) => Object.entries(data.legends[row.timeline?.legend] ?? {})).filter(([term]) => !MARKS.includes(term)));
  if (view.outcome === "not_right") terms.set("All that is not right", "Every outcome but right, rated 80 or more, and those with no result");
  if (rows.some((row) => row.score !== undefined)) terms.set("Points", "What the task would score on this item alone");
  if (rows.some((row) => row.linked)) terms.set("Check", "A second question on the same media, against lucky guesses. If it fails, its question scores 0");
  if (list.querySelector(".less")) terms.set("⚠", "Something of the item was taken away or replaced before the model got it");
  if (list.querySelector(".history")) terms.set("For the reader", "What the data says of the conversation. The model got it only if its prompt has it");
  if (list.querySelector(".parsed, .picked")) terms.set("Pink and green", "What scoring read from the reply, and the true answer");
  if (list.querySelector(".several")) terms.set("0, 1, 2 under media", "The number of each frame or candidate");
  const explained = [...terms].map(([term, meaning]) => make("li", {}, make("b", {}, term[0].toUpperCase() + term.slice(1)), `: ${meaning.replace(/\.$/, "")}.`));
  legend.replaceChildren(...badges, ...explained);
}

function draw() {
  const run = data.runs[view.run];
  const sought = view.search.trim().toLowerCase();
  const rows = run.rows.filter((row) =>
    (!view.task || taskOf(row) === view.task) &&
    (!view.item || data.questions[row.question].key === view.item) &&
    (view.trial === "all" || (view.trial ? trialOf(row) === view.trial : !row.arm)) &&
    (!sought || (row.words ??= words(row)).includes(sought)));
  const found = rows.filter((row) => !view.outcome || outcomesOf(run, row).includes(view.outcome));
  // Items without a score come last either way.
  const sign = view.order === "lowest" ? 1 : -1;
  if (view.order) found.sort((a, b) => (a.score === undefined) - (b.score === undefined) || sign * (a.score - b.score) || 0);
  const page = Math.max(Math.min(parseInt(view.page) || 1, Math.ceil(found.length / PAGE)), 1);
  view = { ...view, page: page > 1 ? String(page) : "" };
  const [start, end] = [PAGE * (page - 1), Math.min(PAGE * page, found.length)];

  drawControls(run, rows);
  const link = (changes, label) => make("a", { href: hashOf({ ...view, ...changes }) }, label);
  narrowed.replaceChildren(...(
    view.item ? [`Only the item ${view.item}. `, link({ item: "", trial: "" }, "Show the others too")] :
    found.length ? [] : [link({ ...BLANK, run: view.run }, "Clear the filters")]));
  list.querySelectorAll("audio, video").forEach(release);
  const cards = found.slice(start, end).map((row) => [row, elsewhere(run, row)]);
  list.replaceChildren(...cards.map(([row, others]) => card(run, row, others)));
  drawLegend(cards);
  // A history's last lines are the ones that were replied to.
  for (const history of list.querySelectorAll(".history")) history.scrollTop = history.scrollHeight;
  list.nextElementSibling.hidden = !found.length;
  for (const pager of section.querySelectorAll(".pager")) {
    const [previous, next, count] = pager.children;
    [previous.disabled, next.disabled] = [start === 0, end === found.length];
    count.value = found.length ? `${start + 1} to ${end} of ${found.length.toLocaleString("en")}` : "No item matches.";
  }
}

// A step of the history also keeps its view, since the URL may name another section.
function go(next, { replace = false } = {}) {
  view = next;
  draw();
  const hash = hashOf(view);
  history[replace || hash === location.hash ? "replaceState" : "pushState"](view, "", hash);
}

function follow() {
  const isNew = !history.state;
  const named = location.hash.startsWith("#items?");
  const next = named ? parse(location.hash) : history.state ?? view;
  if (hashOf(next) !== hashOf(view) || !legend.childElementCount) {
    view = next;
    draw();
  }
  history.replaceState(view, "", named || location.hash === "#items" ? hashOf(view) : location.href);
  if (named && isNew) filters.scrollIntoView();
}

for (const [name, each] of Object.entries(control)) {
  each.addEventListener("input", () => {
    // Typing on is one step of the history.
    const replace = name === "search" && Boolean(view.search) && location.hash === hashOf(view);
    go({ ...view, [name]: each.value, page: "", item: ["run", "trial"].includes(name) ? view.item : "" }, { replace });
  });
}
for (const button of section.querySelectorAll(".pager button")) {
  button.addEventListener("click", () => {
    go({ ...view, page: String((Number(view.page) || 1) + Number(button.dataset.step)) });
    filters.scrollIntoView();
  });
}
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#items?"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(parse(link.hash));
  filters.scrollIntoView();
});
addEventListener("popstate", follow);

const several = data.runs.some((run) => run.benchmark !== data.runs[0].benchmark);
control.run.append(...data.runs.map((run, number) => new Option(several ? `${run.title}: ${run.label}` : run.label, number)));
follow();
