// The rating page. It follows common.js.
const NOUN = "case";
// The criterion that the next digit scores. It has the outline, and is past the last once all are typed.
let current = 0;
// The keys that were pressed while the page waited for the server.
let typedAhead = [];

const shownCase = () => view.sheet && { token: view.sheet.token, link: view.sheet.token };
const scores = () => Object.fromEntries(all("#criteria :checked").map((i) => [i.name, +i.value]));
const isRated = () => !!view.sheet && Object.keys(view.sheet.scores).length > 0;
const describeState = () => (isRated() ? ["Saved", "saved"] : [view.sheet ? "Not rated yet" : "", ""]);

function choice(name, value, label, ...text) {
  const input = make("input", { type: "radio", name, value, required: true });
  return make("label", { className: "choice" }, input, make("b", {}, label), make("span", {}, ...text));
}

function criterion({ name, question, levels }, number) {
  const choices = levels.map((text, n) => choice(name, view.sheet.scale[n], `${view.sheet.scale[n]}`, text));
  const node = make("div", { className: "criterion", role: "radiogroup", ariaLabel: question, tabIndex: -1 },
    make("h2", {}, question), ...choices);
  node.addEventListener("focusin", () => outline(number));
  node.onchange = changed;
  return node;
}

function outline(number) {
  current = number;
  all(".criterion").forEach((node, n) => node.classList.toggle("current", n === current));
}

function moveTo(number) {
  const node = all(".criterion")[number];
  outline(number);
  (node ?? part("save")).focus({ preventScroll: true });
  node?.scrollIntoView({ block: "nearest" });
}

function changed() {
  writeDraft(view.sheet.token, same(scores(), view.sheet.scores) ? null : scores());
  complain("");
  refresh();
}

function drawDraft() {
  const shown = readDraft(view.sheet.token) ?? view.sheet.scores;
  for (const input of all("#criteria input")) input.checked = shown[input.name] === +input.value;
  outline(Math.max(0, firstMissing()));
  refresh();
}

const firstMissing = () => all(".criterion").findIndex((node) => !node.querySelector(":checked"));

function drawCase() {
  const { sheet, done, total } = view, left = total - done;
  who.role = view.role;
  drawPlace(total, done);
  part("rubric-name").textContent = `${view.title}:`;
  part("count").textContent = `${done} rated, ${left} to go`;
  part("skipped").hidden = !left;
  part("skipping").textContent = isRated() ? "Next" : "Skip";
  part("save").disabled = !sheet;
  part("instructions").textContent = sheet?.instructions ?? "";
  part("criteria").replaceChildren(...(sheet?.criteria ?? []).map(criterion));
  const sections = (sheet?.sections ?? []).map((each, n) => {
    const rated = n === sheet.target, mark = rated ? [make("b", {}, "Rate this")] : [];
    return make("section", rated ? { id: "target" } : {}, make("h2", {}, ...mark, each.title), content(each));
  });
  part("sections").replaceChildren(...sections);
  noteCovering(part("target"));
  part("play").hidden = !players().length;
  if (!sheet) return refresh();
  part("scale").textContent = sheet.scale.length > 2 ? `${sheet.scale[0]} to ${sheet.scale.at(-1)}` : sheet.scale.join(" or ");
  drawDraft();
  // What is rated stays in view. Above it comes the picture, or else what was said last.
  if (!all("#sections :is(video, img)").length) all(".pin-end")[0]?.scrollIntoView({ block: "nearest" });
}

function refresh() {
  const left = view.total - view.done;
  part("ending").textContent = left ? `${counted(left, NOUN)} still to rate.`
    : draftCount() ? "All are rated, but some changes are not saved." : "All are rated. Thank you.";
  drawState();
}

function typeDigit(score) {
  const { scale, criteria } = view.sheet, node = all(".criterion")[current];
  if (!node) return complain(`The ${score} was not used: no question is outlined. Click one, or press Backspace.`);
  if (!scale.includes(score)) return complain(`${score} is not on the scale. Press ${part("scale").textContent}.`);
  node.querySelectorAll("input")[scale.indexOf(score)].checked = true;
  changed();
  moveTo(criteria.length > 1 ? current + 1 : 0);
}

// Digits that were typed ahead fill the case that comes, from its first question. Nothing saves them unseen.
function takeTypedAhead() {
  const keys = typedAhead.splice(0).join("").replace(/^\n+/, "");
  if (!view.sheet || !keys) return;
  const [digits] = /^\d*/.exec(keys);
  if (digits) outline(0);
  for (const digit of digits) typeDigit(+digit);
  if (!/\d/.test(keys) || digits === keys) return;
  outline(view.sheet.criteria.length);
  complain("Some keys came before this case was shown, and were not used. Check its scores.");
}

function save() {
  const missing = firstMissing(), { token, criteria } = view.sheet;
  // Nobody may rate what they could not see or hear.
  if (all(".broken").length) return complain("Not saved: some of this case cannot be shown, so it can only be skipped.");
  if (missing >= 0) {
    complain(`Not saved: this question has no score yet. “${criteria[missing].question}”`);
    return moveTo(missing);
  }
  ask("save", { token, scores: scores() }, (answer) => {
    writeDraft(token);
    draw(answer);
  }, SAVING);
}

function onKey(key, event) {
  const enter = key === "command-enter" || (key === "enter" && !event.target.matches("button:not(#save)"));
  if (!enter && !/^(\d|backspace)$/.test(key) && !(busy && /^[bs]$/.test(key))) return false;
  if (event.repeat) return true;
  if (busy) typedAhead.push(enter ? "\n" : key);
  else if (!view.sheet) return false;
  else if (enter) save();
  else if (key === "backspace") moveTo(Math.max(0, current - 1));
  else typeDigit(+key);
  return true;
}

element.addEventListener("answered", () => typedAhead.length && takeTypedAhead());
element.addEventListener("failed", () => {
  // They were meant for the next case, and so are any that follow.
  if (/\d/.test(typedAhead.splice(0).join("")) && view.sheet) outline(view.sheet.criteria.length);
});

part("start").onsubmit = (event) => {
  event.preventDefault();
  const role = all("#rubrics :checked")[0].value;
  begin({ role }, role === (address().get("rubric") ?? role) ? address().get(NOUN) : null);
};
part("skipped").onclick = () => ask("show", { position: view.open });
part("save").onclick = save;

ask("rubrics", {}, ({ rubrics }) => {
  if (!rubrics.length) return complain("There is nothing left to rate.");
  part("rubrics").append(...rubrics.map(({ role, title, total, instructions, tasks }) =>
    choice("the rubric", role, "", make("b", {}, `${title}: ${counted(total, NOUN)}`), make("p", {}, instructions),
      ...tasks.map((task) => make("p", { className: "quiet" }, `Task: ${[task.title, task.description].filter(Boolean).join(". ")}`)))));
  const inputs = all("#rubrics input");
  (inputs.find((input) => input.value === address().get("rubric")) ?? inputs[0]).checked = true;
  offerStart();
});
