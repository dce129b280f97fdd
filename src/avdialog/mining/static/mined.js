// The page for mined items. It follows common.js.
const NOUN = "item";
const CONDITIONS = { audio: "Without the picture", audio_video: "With the picture" };
const SKILLS = {
  recognition: "naming a visible object, attribute, piece of writing or action",
  comprehension: "linking what is said to what is seen, such as which thing is meant",
  reasoning: "a cause, count, comparison or prediction that follows from what is seen",
};
const FIELDS = { history: "Turns", role: "Speaker of the next turn", target: "Next turn", persona: "Persona",
  iq_tags: "Skills", evidence: "Evidence", licence: "Licence" };
// Longer than the gap in a double click, or before a held key repeats.
const PAUSE_MS = 700;
const WATCH_MS = 3000;
// By token, the media of this item and the next.
const fetched = new Map();
let fields, conflicts, speakers, stopAt = Infinity, pause = null;

const shownCase = () => view.item && { token: view.item.token, link: view.item.about.id };
const capital = (word) => word[0].toUpperCase() + word.slice(1);
// The mark keeps a right-to-left name from taking the date along.
const signed = ({ who, when }) => `by ${who}\u200e, ${new Date(when).toLocaleString()}`;
const verdictOf = ({ reason }) => (reason ? `Rejected (${reason.replaceAll("_", " ")})` : "Accepted");
const video = (id) => part(id).querySelector("video");
const labelled = (label, ...text) => make("p", { dir: "auto" }, make("b", {}, `${label}: `), ...text);

function describeState() {
  const verdict = view.item?.decision?.verdict;
  return verdict ? [`Saved as ${verdict}`, verdict] : [view.item ? "Not decided yet" : "", ""];
}

function notify(text) {
  part("notice").textContent = text;
  part("notice").hidden = !text;
}

function fit(node) {
  node.style.height = "auto";
  node.style.height = `${node.scrollHeight + 2}px`;
}

// Typing in `node` writes to `record[name]`.
function bind(node, record, name, read = (text) => text) {
  node.value = record[name] ?? "";
  node.oninput = () => {
    record[name] = read(node.value);
    if (node.matches("textarea")) fit(node);
    changed();
  };
  return node;
}

function bindSpeaker(node, record, name) {
  const paint = () => {
    node.textContent = record[name];
    node.dataset.speaker = speakers.indexOf(record[name]) % 2;
  };
  node.onclick = () => {
    record[name] = speakers[(speakers.indexOf(record[name]) + 1) % speakers.length];
    paint();
    changed();
  };
  paint();
  return node;
}

const differsFromSaved = () => !same(fields, view.item.fields) || conflicts.size > 0;

function changed() {
  const { token, about, fields: base } = view.item;
  const draft = { folder: view.folder, id: about.id, base, fields, conflicts: [...conflicts] };
  writeDraft(token, differsFromSaved() ? draft : null);
  complain("");
  notify("");
  refresh();
}

function seek(id, start, end = Infinity) {
  const player = video(id);
  if (!player) return;
  player.currentTime = start;
  stopAt = end;
  if (end > start) player.play();
  else player.pause();
}

const area = (ariaLabel) => make("textarea", { rows: 1, dir: "auto", ariaLabel });
const number = (n) => make("span", { className: "number" }, `${n + 1}`);

function turn(each, n) {
  return make("div", { className: "line" },
    number(n),
    bindSpeaker(button("", { title: "Change the speaker" }), each, "speaker"),
    button(`${each.start.toFixed(1)} s ▸`, { className: "time", onclick: () => seek("clip", each.start, each.end) }),
    bind(area(`Turn ${n + 1}`), each, "text"));
}

function fact(each, n) {
  const time = make("input", { type: "number", min: 0, step: "any", ariaLabel: "Seen at second" });
  const remove = () => {
    fields.evidence.splice(n, 1);
    drawFields();
    changed();
  };
  return make("div", { className: "line" },
    number(n),
    bind(time, each, "time_s", (text) => (text ? +text : null)),
    button("Show", { className: "time", onclick: () => seek("clip", each.time_s ?? 0, 0) }),
    bind(area(`Evidence ${n + 1}`), each, "fact"),
    button("Remove", { className: "time", onclick: remove }));
}

function tag(name) {
  const input = make("input", { type: "checkbox", value: name, checked: fields.iq_tags.includes(name) });
  input.onchange = () => {
    fields.iq_tags = all("#iq_tags :checked").map((each) => each.value);
    changed();
  };
  return make("label", {}, input, capital(name), make("span", { className: "quiet" }, `: ${SKILLS[name]}`));
}

function reply([condition, { text, score, level, reason }]) {
  return make("div", {},
    make("b", {}, `${CONDITIONS[condition]}: ${score} of 5`),
    make("p", { className: "quiet" }, level),
    make("blockquote", { dir: "auto" }, text),
    make("p", { dir: "auto", className: "quiet" }, `The judge: ${reason}`));
}

// The values that are edited one by one. Each can be read from, and set in, a set of fields.
function editables({ history } = fields) {
  const field = (name, text = (value) => value) =>
    ({ label: FIELDS[name], text, get: (of) => of[name] ?? "", set: (of, value) => (of[name] = value) });
  const ofTurn = (label, n, name) => ({ label, text: (value) => value,
    get: (of) => of.history[n]?.[name] ?? "", set: (of, value) => (of.history[n][name] = value) });
  return [
    ...history.flatMap((_, n) =>
      [ofTurn(`Speaker of turn ${n + 1}`, n, "speaker"), ofTurn(`Turn ${n + 1}`, n, "text")]),
    field("role"),
    field("target"),
    field("persona"),
    field("iq_tags", (tags) => tags.join(", ")),
    field("evidence", (facts) => facts.map((each) => `${each.fact} (${each.time_s} s)`).join("; ")),
    field("licence"),
  ];
}

// The saved fields with a draft's own changes. Where both changed a value, the saved one stays.
function takeDraft(item) {
  const draft = readDraft(item.token);
  fields = structuredClone(item.fields);
  conflicts = new Map(draft?.conflicts);
  if (!draft) return;
  for (const { label, get, set } of editables()) {
    const [base, mine, saved] = [draft.base, draft.fields, item.fields].map(get);
    if (same(mine, base) || same(mine, saved)) continue;
    if (same(saved, base)) set(fields, mine);
    else conflicts.set(label, mine);
  }
}

function drawConflicts() {
  const rows = editables().filter(({ label }) => conflicts.has(label)).map(({ label, text, set }) => {
    const use = () => {
      set(fields, conflicts.get(label));
      conflicts.delete(label);
      drawFields();
      changed();
    };
    return make("div", { className: "line" },
      labelled(label, text(conflicts.get(label))),
      button("Use mine", { className: "small", onclick: use }));
  });
  part("conflicts").hidden = !rows.length;
  part("conflicts").replaceChildren(
    make("p", {}, "These were changed while you edited them. The fields hold the new values, and yours are here:"), ...rows);
}

// What each decision changed, the latest first. A replaced edit can still be read here.
function drawChanges({ history, mined }) {
  const entries = history.map((decision, n) => {
    const before = history[n - 1]?.fields ?? mined;
    const rows = editables().filter(({ get }) => !same(get(before), get(decision.fields)))
      .map(({ label, get, text }) => labelled(label,
        make("del", {}, text(get(before))), " → ", make("ins", {}, text(get(decision.fields)) || "(empty)")));
    return rows.length ? [make("p", { className: "quiet" }, `${verdictOf(decision)} ${signed(decision)}`), ...rows] : [];
  }).reverse().flat();
  part("saved").hidden = !entries.length;
  part("changes").replaceChildren(...entries);
}

// Drafts of items that `mine` has replaced or dropped. They can still be read, and copied from.
function drawOrphans() {
  const lost = view.askedDrafts.filter((token) => !(token in view.drafts))
    .map((token) => [token, readDraft(token)]).filter(([, draft]) => draft?.folder === view.folder);
  if (same(lost, drawOrphans.shown)) return; // Drawing again would undo a selection.
  drawOrphans.shown = lost;
  part("orphans").hidden = !lost.length;
  part("orphans").replaceChildren(...lost.map(([token, draft]) => {
    const rows = editables(draft.base).filter(({ get }) => !same(get(draft.base), get(draft.fields)))
      .map(({ label, get, text }) => labelled(label, text(get(draft.fields))));
    const discard = () => {
      writeDraft(token);
      drawOrphans();
    };
    return make("div", {}, `Item ${draft.id} no longer exists as it was, so these edits of yours were not saved. `,
      button("Discard them", { onclick: discard }), ...rows);
  }));
}

function drawDraft() {
  takeDraft(view.item);
  drawFields();
  refresh();
}

function drawFields() {
  drawConflicts();
  part("history").replaceChildren(...fields.history.map(turn));
  part("evidence").replaceChildren(...fields.evidence.map(fact));
  part("iq_tags").replaceChildren(...view.item.tags.map(tag));
  for (const name of ["target", "persona", "licence"]) bind(part(name), fields, name);
  bindSpeaker(part("role"), fields, "role");
  all("textarea").forEach(fit);
}

function clipsOf(token) {
  if (!fetched.has(token)) fetched.set(token, server.clips({ token }).catch(() => null));
  return fetched.get(token);
}

async function drawClips(item) {
  const ids = ["clip", "target-clip"], shown = drawn;
  for (const id of ids) part(id).replaceChildren(make("div", { className: "loading" }, "Loading…"));
  for (const token of fetched.keys()) if (token !== item.token) fetched.delete(token);
  const found = await clipsOf(item.token);
  if (shown !== drawn) return;
  if (!found?.clip) fetched.delete(item.token);
  for (const id of ids) {
    part(id).replaceChildren(content(found?.[id] ?? { error: found?.error ?? "The server did not answer." }));
    video(id)?.addEventListener("loadeddata", refresh);
  }
  video("clip")?.addEventListener("timeupdate", follow);
  if (item.ahead) clipsOf(item.ahead);
}

// Marks the turn that is being heard, and stops at the end of one that was asked for.
function follow({ target: player }) {
  const now = player.currentTime;
  if (now >= stopAt) {
    player.pause();
    stopAt = Infinity;
  }
  all("#history .line").forEach((node, n) =>
    node.classList.toggle("playing", now > fields.history[n].start && now < fields.history[n].end));
}

function language(code) {
  try {
    return code === "und" ? "not known" : new Intl.DisplayNames("en", { type: "language" }).of(code);
  } catch {
    return code;
  }
}

function drawItem(item) {
  const { about, decision, doubts, mined, rejection } = item;
  takeDraft(item);
  if (!differsFromSaved()) writeDraft(item.token);
  speakers = [...new Set([...mined.history.map((each) => each.speaker), mined.role])].sort();
  part("doubts").textContent = `Check with care: ${doubts.join(" ")}`;
  if (decision) {
    const edits = Object.keys(decision.edits).map((name) => FIELDS[name].toLowerCase()).join(", ");
    part("decision").className = `banner ${decision.verdict}`;
    part("decision").textContent = `${verdictOf(decision)} ${signed(decision)}.` + (edits && ` Edited: ${edits}.`);
  } else if (rejection) {
    part("decision").className = "banner rejected";
    part("decision").textContent = `${verdictOf(rejection)} ${signed(rejection)}, as it was mined then.`
      + " It stays out of the dataset unless you accept it.";
  }
  drawChanges(item);
  part("replies").replaceChildren(...Object.entries(item.replies).map(reply));
  const facts = { Video: about.source, Topic: about.topic, Language: language(about.lang), "Item's id": about.id };
  part("about").replaceChildren(...Object.entries(facts).filter(([, text]) => text).map((each) => labelled(...each)));
  drawFields();
  drawClips(item);
}

function drawCounts() {
  const count = (verdict) => view.verdicts.filter((each) => each === verdict).length;
  const left = count(null), total = view.verdicts.length;
  drawPlace(total, total - left);
  part("count").textContent = `${count("accepted")} accepted, ${count("rejected")} rejected, ${left} to go`;
  part("skipped").hidden = !left;
  part("ending").textContent = !total ? "The folder has no items now. Mining may be under way."
    : left ? `${left} still to check.`
    : draftCount() ? "All are checked, but some edits are not saved." : "All are checked. Thank you.";
  drawOrphans();
}

function drawCase() {
  const { item } = view;
  part("doubts").hidden = !item?.doubts.length;
  part("decision").hidden = !(item?.decision ?? item?.rejection);
  part("play").disabled = !item;
  stopAt = Infinity;
  if (item) drawItem(item);
  drawCounts();
  if (item && conflicts.size) part("conflicts").scrollIntoView({ block: "nearest" });
  notify("");
  refresh();
}

// Nobody may accept what they could not see and hear.
const hasClips = () => all("video").filter((each) => each.videoWidth).length === 2;

function refresh() {
  const { item } = view, edits = item && !same(fields, item.mined);
  part("accept").disabled = !!pause || !hasClips();
  for (const node of all("#reasons button")) node.disabled = !!pause || !item;
  part("accepting").textContent = edits ? "Accept edited" : "Accept";
  part("undo").disabled = !edits;
  const known = item && fields.licence === item.fields.licence;
  part("sharing").hidden = !known || item.shareable;
  drawState();
}

// Whoever is typing keeps a text field, so that their next letters are no shortcuts.
function interrupt(answer) {
  const inputs = () => all("#sheet :is(textarea, input)"), typing = document.activeElement;
  const place = inputs().indexOf(typing), caret = typing.selectionStart;
  const stays = answer.item?.token === view.item?.token;
  startPause();
  draw(answer);
  if (place < 0) return;
  const node = (stays && inputs()[place]) || part("goto");
  node.focus();
  if (stays && caret !== null) node.setSelectionRange(caret, caret);
}

// Another `mine` may change the item that is shown, and other curators the counts.
async function watch() {
  const before = view;
  if (!part("work").hidden && !busy && !document.hidden) {
    const answer = await request("watch", { token: view.item?.token, version: view.item?.version });
    if (answer?.verdicts && view === before && !busy && !part("work").hidden) {
      if (answer.warning) interrupt(answer);
      else {
        view = { ...answer, item: view.item };
        drawCounts();
        drawState();
      }
    }
  }
  setTimeout(watch, WATCH_MS);
}

// After a decision no other is taken until the clicks or keys have stopped for a moment.
function startPause() {
  clearTimeout(pause);
  pause = setTimeout(() => {
    pause = null;
    refresh();
  }, PAUSE_MS);
}

function decide(reason) {
  const { token, version, seen } = view.item;
  ask("decide", { token, version, seen, reason, fields }, (answer) => {
    if (answer.edits_saved) writeDraft(token);
    startPause();
    draw(answer);
  }, SAVING);
}

function publish() {
  notify("");
  ask("publish", {}, ({ text }) => {
    const count = draftCount();
    notify(count ? `${text} Your unsaved edits to ${counted(count, NOUN)} are not in it.` : text);
  }, "Exporting…");
}

function onKey(key, event) {
  // Text that was being typed when another item came must decide nothing.
  if (pause && key.length === 1) startPause();
  const accepts = key === "a" || key === "command-enter";
  const node = accepts ? part("accept") : /^[1-5]$/.test(key) && all("#reasons button")[key - 1];
  if (!node) return false;
  if (pause) startPause();
  else if (accepts && view.item && !busy && !hasClips()) complain("Not saved: an item can be accepted only once both clips are shown.");
  else if (!event.repeat) node.click();
  return true;
}

part("start").onsubmit = (event) => {
  event.preventDefault();
  begin({}, address().get(NOUN));
};
part("skipped").onclick = () => ask("resume");
part("play").addEventListener("click", () => (stopAt = Infinity));
part("play-target").onclick = () => seek("target-clip", 0);
part("accept").onclick = () => decide(null);
for (const node of all("#reasons button")) node.onclick = () => decide(node.value);
all("nav")[0].onpointerdown = (event) => pause && !event.target.closest("button") && startPause();
part("export").onclick = part("finish").onclick = publish;
part("add").onclick = () => {
  fields.evidence.push({ fact: "", time_s: Math.floor((video("clip")?.currentTime ?? 0) * 10) / 10 });
  drawFields();
  changed();
  all("#evidence textarea").at(-1).focus();
};
part("undo").onclick = () => {
  fields = structuredClone(view.item.mined);
  drawFields();
  changed();
};
window.addEventListener("resize", () => all("textarea").forEach(fit));

window.addEventListener("pagehide", () => navigator.sendBeacon("/left"));

noteCovering(part("next"));
offerStart();
watch();
