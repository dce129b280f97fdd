// One item. Text only ever becomes a text node, so nothing that a model wrote is markup.
const data = JSON.parse(document.getElementById("data").textContent);

function make(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat(3).filter((child) => child || child === 0));
  return element;
}
const percent = (fraction) => `${100 * fraction}%`;
const text = (words, style = "") => (words ? make(`div.text${style}`, { dir: "auto" }, words) : make("i.faint", {}, "(empty)"));
const field = (name, ...content) => [make("dt", {}, name), make("dd", {}, ...content)];
const lines = (rows) => make("table.lines", {}, rows.map((cells) => make("tr", {}, cells.map((cell) => make("td", {}, cell)))));

// Sound and video load as they come into view.
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) entry.target.preload = "metadata";
});

function figure(file, spans) {
  if (file.problem) return make("p.warning", {}, file.problem);
  const image = file.kind === "image";
  const element = image ? make("img", { loading: "lazy", alt: "An image of the item" }) : make(file.kind, { controls: true, preload: "none" });
  const made = make(`figure.${file.kind}`, {}, make("div.frame", {}, element));
  element.addEventListener("error", () => {
    const link = make("a", { href: file.url }, "This file");
    made.firstChild.replaceWith(make("p.warning.small", {}, link, " is not on this machine, or this browser cannot open it."));
  });
  element.src = file.url + (spans && file.kind === "video" ? `#t=${spans.at(-1).join(",")}` : "");
  if (!image) watcher.observe(element);
  return made;
}

function box([, , [left, top, right, bottom], label], style) {
  const element = make(`div.box${style}`, {}, make("span", {}, label));
  Object.assign(element.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
  return element;
}

function media(run, question, row) {
  const [truths, said] = [question.marks ?? [], row.marks ?? []];
  // A box whose corners are the wrong way round covers nothing, and is scored so.
  const drawn = ([, , edges]) => edges && edges[2] > edges[0] && edges[3] > edges[1];
  const shown = question.media.filter((file) => !row.turns || file.kind !== "audio").map((file) => {
    const made = figure(file, row.spans);
    if (file.problem) return made;
    const column = question.media.filter((each) => each.column === file.column);
    const position = column.indexOf(file);
    const here = (marks) => marks.filter((mark) => mark[0] === file.column && mark[1] === position);
    made.firstChild.append(...here(truths).filter(drawn).map((mark) => box(mark, ".true")));
    made.firstChild.append(...here(said).filter(drawn).map((mark) => box(mark, ".said")));
    const [chosen, picked] = [truths, said].map((marks) => here(marks).some((mark) => !mark[2]));
    made.classList.toggle("several", column.length > 1);
    made.classList.toggle("chosen", chosen);
    made.classList.toggle("picked", picked);
    const given = row.spans && file.kind === "video" && row.spans.map(([from, to]) => `${from.toFixed(1)} to ${to.toFixed(1)} s`);
    const caption = [
      column.length > 1 && `${position} `, chosen && "true ", picked && make("b", {}, "picked "),
      file.hidden && "Part of the answer: the model never gets it. ",
      run.dropped.includes(file.kind) ? "The model was not given this. " : given && `The model's part: ${given.join(" and ")}.`,
    ];
    if (caption.some(Boolean)) made.append(make("figcaption", {}, caption));
    return made;
  });
  if (!shown.length) return null;
  const boxed = [...truths, ...said].some((mark) => mark[2]);
  const inverted = said.filter((mark) => mark[2] && !drawn(mark)).length;
  const legend = make("p.legend", {}, make("span.key.right", {}, "true box"), make("span.key.said", {}, "predicted box"),
    inverted > 0 && make("small", {}, `${inverted} predicted with no area, and not drawn`));
  return make("div.media", {}, shown, boxed && legend);
}

const verdict = (each) => field(`Assessor: ${each.role}`, lines(each.lines));

function turn(each, number, verdicts) {
  const user = field(`User, turn ${number + 1}`, text(each.user), each.emotion && make("small", {}, each.emotion), each.heard && figure(each.heard));
  const by = each.transcribed && make("small", {}, `as ${each.transcribed} heard it`);
  const reply = field("Reply", text(each.reply, ".raw"), by, each.speech && figure(each.speech));
  if (each.raw) reply.push(...field("Raw reply", text(each.raw, ".raw")));
  return make("div.turn.sides", {}, make("dl", {}, user), make("dl", {}, reply, verdicts.filter((v) => v.step === each.step).map(verdict)));
}

function card(run, row, others) {
  const question = data.questions[row.question];
  const { verdicts = [], turns = [], context = [], remarks = [] } = row;
  const prompt = data.prompts[row.prompt] ?? [];
  const trial = row.variant || (run.repeats > 1 && "repeat=1");
  const header = make("header", {},
    make("b", {}, question.key),
    make(`span.badge.${row.outcome}`, {}, data.outcomes[row.outcome]),
    row.score !== undefined && make("span.score", {}, `scores ${row.score}`),
    make("small", {}, [question.task, question.tag, trial, row.cut && "cut off"].filter(Boolean).join(" · ")),
    row.timeline && make("span", {}, row.timeline.headline),
    others.length > 0 && make("span.others", {}, others));
  const facts = make("dl", {},
    context.length > 0 && field("Context", make("div.text.history", {}, lines(context))),
    prompt.map(([role, words]) => field(`${role === "system" ? "System" : "Prompt"}${run.imported ? " (ours)" : ""}`, text(words, ".prompt"))),
    row.thinking && field("Thinking", text(row.thinking, ".raw")),
    row.raw && field("Raw reply", text(row.raw, ".raw")),
    ("text" in row || row.speech) && field(row.raw ? "Own answer" : "Raw reply", text(row.text, ".raw"), row.speech && figure(row.speech)),
    row.removed && field("Removed", text(row.removed)),
    row.answer && field("Parsed", text(row.answer, ".parsed")),
    row.outcome === "unanswered" && field("Parsed", make("i.faint", {}, "(no answer)")),
    question.withheld && field("True answer", make("i.faint", {}, "(withheld)")),
    question.truth && field("True answer", text(question.truth, ".truth")),
    verdicts.filter((v) => !turns.some((each) => each.step === v.step)).map(verdict),
    row.error && field("Error", make("div.text.warning", {}, row.error)),
    remarks.length > 0 && field("Remarks", text(remarks.join("\n"))));
  if (row.timeline) return make("article", {}, header, player(question, row.timeline), make("div.sides", {}, facts, events(row.timeline)));
  const talk = turns.length > 0 && make("div.turns", {}, turns.map((each, number) => turn(each, number, verdicts)));
  return make("article", {}, header, make("div.sides", {}, media(run, question, row), facts), talk);
}
