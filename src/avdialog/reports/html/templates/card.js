// One item. Text only ever becomes a text node, so nothing that a model wrote is markup.
const data = JSON.parse(document.getElementById("data").textContent);
const MAX_LABELS = 16;

function make(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat(4).filter((child) => child || child === 0));
  return element;
}
const percent = (fraction) => `${100 * fraction}%`;
const faint = (words) => make("i.faint", {}, words);
const text = (words, style = "") => (words ? make(`div.text${style}`, { dir: "auto" }, words) : faint("(empty)"));
const field = (name, ...content) => [make("dt", {}, name), make("dd", {}, ...content)];
const lines = (rows) => make("table.lines", {}, rows.map((cells) => make("tr", {}, cells.map((cell) => make("td", {}, cell)))));
const key = (mark, words) => make(`span.key.${mark}`, {}, words);

function figure(file, spans) {
  if (file.problem) return make("p.warning", {}, file.problem);
  const element = file.kind === "image" ? make("img", { loading: "lazy", alt: "An image of the item" }) : make(file.kind, { controls: true, preload: "none" });
  const made = make(`figure.${file.kind}`, {}, make("div.frame", {}, element),
    file.note && make("figcaption", {}, file.note), file.warning && make("p.warning.small", {}, file.warning));
  element.src = file.url + (spans && file.kind === "video" ? `#t=${spans.at(-1).join(",")}` : "");
  attend(element);
  return made;
}

// Why a box is not drawn, or not whole.
function boxFault([left, top, right, bottom]) {
  if (right <= left || bottom <= top) return "not drawn, for lack of an area: its corners are equal, swapped or no numbers";
  if (left >= 1 || top >= 1 || right <= 0 || bottom <= 0) return "not drawn, as it lies wholly outside the picture";
  return Math.min(left, top) < -0.002 || Math.max(right, bottom) > 1.002 ? "drawn in part, as it reaches outside the picture" : "";
}

function drawBoxes(made, marks) {
  const drawn = marks.filter(([, [, , edges]]) => edges && !boxFault(edges).startsWith("not"));
  const labels = [];
  for (const [style, [, , [left, top, right, bottom], name]] of drawn) {
    const side = left > 0.5 ? ".far" : "";
    const named = name && labels.length < MAX_LABELS;
    const box = made.firstChild.appendChild(make(`div.box.${style}${side}${named ? ".named" : ""}`));
    Object.assign(box.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
    if (!named) continue;
    labels.push(make(`div.label.${style}${side}`, {}, `${style === "said" ? "predicted" : "true"}: ${name}`));
    labels.at(-1).style[side ? "marginRight" : "marginLeft"] = percent(Math.max(side ? 1 - right : left, 0));
  }
  const unnamed = drawn.filter(([, mark]) => mark[3]).length - labels.length;
  made.firstChild.after(...labels, ...(unnamed ? [make("small", {}, `${unnamed} more boxes have no label here.`)] : []));
}

function boxNotes(marks) {
  const names = new Map();
  for (const [, position, edges, name, scale] of marks) {
    for (const note of edges ? [scale, boxFault(edges)].filter(Boolean) : []) {
      names.set(note, (names.get(note) ?? new Set()).add(name || `frame ${position}`));
    }
  }
  return [...names].map(([note, some]) => make("p.box-note.small", {}, `The box for ${[...some].join(", ")} is ${note}.`));
}

function media(run, question, row) {
  const [truths, said] = [question.marks ?? [], row.marks ?? []];
  const shown = question.media.filter((file) => !row.turns || file.kind !== "audio").map((file) => {
    const made = figure(file, row.spans);
    if (file.problem) return made;
    const column = question.media.filter((each) => each.column === file.column);
    const position = column.indexOf(file);
    const here = (marks) => marks.filter((mark) => mark[0] === file.column && mark[1] === position);
    drawBoxes(made, [...here(truths).map((mark) => ["true", mark]), ...here(said).map((mark) => ["said", mark])]);
    const [chosen, picked] = [truths, said].map((marks) => here(marks).some((mark) => !mark[2]));
    made.classList.toggle("several", column.length > 1);
    made.classList.toggle("chosen", chosen);
    made.classList.toggle("picked", picked);
    const given = row.spans && file.kind === "video" && row.spans.map(([from, to]) => `${from.toFixed(1)} to ${to.toFixed(1)} s`);
    const dropped = !file.hidden && run.dropped.includes(file.kind) && (column.length > 1 ? "(not given) " : `The model was not given this ${file.kind === "audio" ? "sound" : "picture"}. `);
    const caption = [
      column.length > 1 && `${position} `, chosen && "true ", picked && make("b", {}, "picked "),
      file.hidden && "Part of the answer: the model never gets it. ",
      dropped, given && `The history is ${given.join(" and ")} of this recording.`,
    ];
    if (caption.some(Boolean)) made.append(make("figcaption", {}, caption));
    return made;
  });
  if (!shown.length) return null;
  const boxed = [...truths, ...said].some((mark) => mark[2]);
  const legend = make("div.box-legend", {}, key("right", "true box (solid)"), key("said", "predicted box (dashed)"), boxNotes(said));
  return make("div.media", {}, shown, boxed && legend);
}

const verdict = (run, each) => field(`Verdict: ${each.role.replaceAll("_", " ")}`, make("small", {}, `by ${run.assessors[each.role]}`), lines(each.lines));
const perception = (words) => (words === null ? faint("The run stored none.") : words.trim() ? text(words, ".perceived") : faint("(no words)"));

function given(row) {
  const [statements, stages] = [data.given[row.given] ?? [], row.perceived ?? []];
  const each = stages.map(([name, words]) => make("div", {}, make("small", {}, name, " "), perception(words)));
  return [
    statements.length > 0 && field("The model got", make("ul.given", {}, statements.map(([words, less]) => make(less ? "li.less" : "li", {}, words)))),
    stages.length > 0 && field("In place of the media", make("div.stages", {}, each)),
  ];
}

function turn(run, each, number, verdicts) {
  const user = field(`User, turn ${number + 1}`, text(each.user), each.emotion && make("small", {}, `Emotion: ${each.emotion}`), each.heard && figure(each.heard));
  if ("transcript" in each) user.push(...field("The model got", make("small", {}, "Transcript "), perception(each.transcript)));
  const by = each.transcribed && make("small", {}, `as ${each.transcribed} heard it`);
  const reply = field("Reply", "reply" in each ? text(each.reply, ".raw") : faint("None: the dialogue stopped here."), by, each.speech && figure(each.speech));
  if (each.raw) reply.push(...field("As written", text(each.raw, ".raw")));
  return make("div.turn.sides", {}, make("dl", {}, user), make("dl", {}, reply, verdicts.filter((v) => v.step === each.step).map((v) => verdict(run, v))));
}

// `others` are the same item's rows in other runs, each after its run.
function otherRuns(question, others) {
  const links = others.map(([run, row]) =>
    make(`a.key.${row.outcome}`, { href: itemLink(run, question.key, row) }, `${run.label}: ${data.outcomes[row.outcome]}`));
  if (others.length <= 3) return others.length > 0 && make("p.others.small", {}, "In other runs: ", links);
  const counts = Object.entries(data.outcomes).map(([name, words]) => [others.filter(([, row]) => row.outcome === name).length, words]);
  const tally = counts.filter(([count]) => count).map((each) => each.join(" ")).join(", ");
  return make("details.others.small", {}, make("summary", {}, `In ${others.length} other runs: ${tally}`), links);
}

function card(run, row, others) {
  const question = data.questions[row.question];
  const { verdicts = [], turns = [], context = question.context ?? [], remarks = [], linked = [] } = row;
  const prompt = data.prompts[row.prompt] ?? [];
  const [task, asks] = run.tasks[question.task];
  const trial = (row.variant || run.repeats > 1) && run.trials[row.variant ?? ""];
  const header = make("header", {},
    make("b", {}, make("a", { href: itemLink(run, question.key, row) }, question.key)),
    make(`span.badge.${row.outcome}`, {}, data.outcomes[row.outcome]),
    row.score !== undefined && make("span.score", {}, `${row.score} of 100 points`),
    row.timeline && make("span", {}, row.timeline.headline),
    make("small", {}, [trial, row.cut && "stopped at the token limit"].filter(Boolean).join(" · ")),
    make("span.whose", {}, `Run: ${run.label}`));
  const about = make("p.about.small", {}, make("b", {}, task), asks && `. ${asks.replace(/(?<![.?])$/, ".")}`, question.tag && ` Categories: ${question.tag}.`);
  const facts = make("dl", {},
    given(row),
    context.length > 0 && field("For the reader", make("div.text.history", {}, lines(context))),
    prompt.map(([role, words]) => field(`${role === "system" ? "System prompt" : "Prompt"}${run.imported ? " (ours)" : ""}`, text(words, ".prompt"))),
    row.thinking && field("Thinking", text(row.thinking, ".raw")),
    row.raw && field("As written", text(row.raw, ".raw")),
    ("text" in row || row.speech) && field(row.raw ? "Own answer" : "Reply", text(row.text, ".raw"), row.speech && figure(row.speech)),
    row.removed && field("Removed", text(row.removed)),
    row.answer && field("Read as", text(row.answer, ".parsed")),
    row.outcome === "unanswered" && field("Read as", faint("(no answer)")),
    question.withheld && field("True answer", faint("(withheld)")),
    question.truth && !row.timeline && field("True answer", text(question.truth, ".truth")),
    verdicts.filter((v) => !turns.some((each) => each.step === v.step)).map((v) => verdict(run, v)),
    row.error && field("Error", make("div.text.warning", {}, row.error)),
    row.unscored && field("No score", make("div.text.reason", {}, `Because ${row.unscored.replace(/\.$/, "")}.`)),
    remarks.length > 0 && field("Remarks", text(remarks.join("\n"))),
    linked.map(([name, other]) => field(name, make("a.linked", { href: itemLink(run, other, row) }, other))));
  const body = row.timeline
    ? [player(question, row.timeline), make("div.sides", {}, facts, events(row.timeline))]
    : make("div.sides", {}, media(run, question, row), facts);
  const talk = turns.length > 0 && make("div.turns", {}, turns.map((each, number) => turn(run, each, number, verdicts)));
  return make("article", {}, header, about, body, talk, otherRuns(question, others));
}
