// The page for mined items. It follows common.js.
const CONDITIONS = { audio: "Audio only", audio_video: "Audio and video" };
// Longer than the gap in a double click, or before a held key repeats.
const PAUSE_MS = 700;
// Each curator's edits that are not saved yet; and by token, the media of this item and the next.
const drafts = new Map(), fetched = new Map();
let fields, conflicts, speakers, stopAt = Infinity, pause = null;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const words = (name) => name.replaceAll("_", " ");
const button = (text, properties) => make("button", { type: "button", ...properties }, text);
const draftKey = (token) => `${token} ${who.rater}`;
const signed = ({ who, when }) => `by ${who}, ${new Date(when).toLocaleString()}`;
const verdictOf = ({ reason }) => (reason ? `Rejected (${words(reason)})` : "Accepted");
const video = (id) => part(id).querySelector("video");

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

function changed() {
  drafts.set(draftKey(view.item.token), { base: view.item.fields, fields, conflicts });
  complain("");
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

function turn(each, n) {
  return make("div", { className: "line" },
    bindSpeaker(button("", { title: "Change the speaker" }), each, "speaker"),
    button(`${each.start.toFixed(1)} ▸`, { className: "time", onclick: () => seek("clip", each.start, each.end) }),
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
    bind(time, each, "time_s", (text) => (text ? +text : null)),
    button("show", { className: "time", onclick: () => seek("clip", each.time_s ?? 0, 0) }),
    bind(area(`Evidence ${n + 1}`), each, "fact"),
    button("×", { title: "Remove", onclick: remove }));
}

function tag(name) {
  const input = make("input", { type: "checkbox", value: name, checked: fields.iq_tags.includes(name) });
  input.onchange = () => {
    fields.iq_tags = all("#iq_tags :checked").map((each) => each.value);
    changed();
  };
  return make("label", {}, input, name);
}

function reply([condition, { text, score, reason }]) {
  return make("div", {},
    make("b", {}, `${CONDITIONS[condition] ?? words(condition)}: ${score}/5`),
    make("p", { dir: "auto" }, text),
    make("p", { dir: "auto", className: "quiet" }, reason));
}

// The values that are edited one by one. Each can be read from, and set in, a set of fields.
function editables() {
  const field = (label, name, text = (value) => value) =>
    ({ label, text, get: (of) => of[name] ?? "", set: (of, value) => (of[name] = value) });
  const ofTurn = (label, n, name) => ({ label, text: (value) => value,
    get: (of) => of.history[n]?.[name] ?? "", set: (of, value) => (of.history[n][name] = value) });
  return [
    ...fields.history.flatMap((_, n) =>
      [ofTurn(`Speaker of turn ${n + 1}`, n, "speaker"), ofTurn(`Turn ${n + 1}`, n, "text")]),
    field("Speaker of the next turn", "role"),
    field("Next turn", "target"),
    field("Persona", "persona"),
    field("Tags", "iq_tags", (tags) => tags.join(", ")),
    field("Evidence", "evidence", (facts) => facts.map((each) => `${each.fact} (${each.time_s} s)`).join("; ")),
    field("Licence", "licence"),
  ];
}

// The saved fields with a draft's own changes. Where both changed a value, the saved one stays.
function takeDraft(item) {
  const draft = drafts.get(draftKey(item.token));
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
      make("p", { dir: "auto" }, make("b", {}, `${label}: `), text(conflicts.get(label))),
      button("Use mine", { className: "small", onclick: use }));
  });
  part("conflicts").hidden = !rows.length;
  part("conflicts").replaceChildren(
    make("p", {}, "Someone else changed these too. The fields hold their edits, and yours are here:"), ...rows);
}

// What each decision changed, the latest first. A replaced edit can still be read here.
function drawChanges({ history, mined }) {
  const entries = history.map((decision, n) => {
    const before = history[n - 1]?.fields ?? mined;
    const rows = editables().filter(({ get }) => !same(get(before), get(decision.fields)))
      .map(({ label, get, text }) => make("p", { dir: "auto" }, make("b", {}, `${label}: `),
        make("del", {}, text(get(before))), " → ", make("ins", {}, text(get(decision.fields)) || "(empty)")));
    return rows.length ? [make("p", { className: "quiet" }, `${verdictOf(decision)} ${signed(decision)}`), ...rows] : [];
  }).reverse().flat();
  part("saved").hidden = !entries.length;
  part("changes").replaceChildren(...entries);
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
  const ids = ["clip", "target-clip"];
  for (const id of ids) part(id).replaceChildren(make("div", { className: "loading" }));
  for (const token of fetched.keys()) if (token !== item.token) fetched.delete(token);
  const found = await clipsOf(item.token);
  if (view.item !== item) return;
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

function drawItem(item) {
  const { about, decision, doubts, mined, rejection } = item;
  takeDraft(item);
  speakers = [...new Set([...mined.history.map((each) => each.speaker), mined.role])].sort();
  part("doubts").textContent = `⚠ Doubtful: ${doubts.join(" · ")}`;
  if (decision) {
    const edits = Object.keys(decision.edits).map(words).join(", ");
    part("decision").className = `banner ${decision.verdict}`;
    part("decision").textContent = `${verdictOf(decision)} ${signed(decision)}.` + (edits && ` Edited: ${edits}.`);
  } else if (rejection) {
    part("decision").className = "banner rejected";
    part("decision").textContent = `${verdictOf(rejection)} ${signed(rejection)}, as it was mined then.`
      + " It stays out of the dataset unless you accept it.";
  }
  drawChanges(item);
  part("replies").replaceChildren(...Object.entries(item.replies).map(reply));
  part("source").textContent = about.source;
  part("about").textContent = [about.id, about.topic, about.lang].filter(Boolean).join(" · ");
  drawFields();
  drawClips(item);
}

function draw(answer) {
  view = answer;
  const { item, position, verdicts } = view, total = verdicts.length;
  const count = (verdict) => verdicts.filter((each) => each === verdict).length, left = count(null);
  all("video").forEach((each) => each.remove());
  addresses.splice(0).forEach((address) => URL.revokeObjectURL(address));
  const shown = { start: false, work: true, sheet: item, end: !item, skipped: left,
    doubts: item?.doubts.length, decision: item?.decision ?? item?.rejection };
  for (const [id, visible] of Object.entries(shown)) part(id).hidden = !visible;
  part("place").textContent = item ? `${position + 1} of ${total}` : "End";
  part("count").textContent = `${count("accepted")} accepted, ${count("rejected")} rejected, ${left} to go`;
  Object.assign(part("bar"), { max: total, value: total - left });
  part("leave").textContent = who.rater;
  part("goto").value = "";
  part("ending").textContent = left ? `${left} still to check.` : "All are checked. Thank you.";
  part("back").disabled = position === 0;
  for (const node of all("#skip, #play")) node.disabled = !item;
  stopAt = Infinity;
  if (item) drawItem(item);
  for (const id of ["sheet", "sections", "rubric"]) part(id).scrollTop = 0;
  if (item && part("saved").hidden && part("conflicts").hidden) part("next").scrollIntoView({ block: "nearest" });
  document.activeElement?.blur();
  complain(view.warning ?? "");
  notify("");
  refresh();
}

function refresh() {
  const { item } = view, edits = item && !same(fields, item.mined);
  // Nobody may accept what they could not see and hear.
  part("accept").disabled = !!pause || all("video").filter((each) => each.videoWidth).length < 2;
  for (const node of all("#reasons button")) node.disabled = !!pause || !item;
  part("accepting").textContent = edits ? "Accept edited" : "Accept";
  part("undo").disabled = !edits;
  const known = item && fields.licence === item.fields.licence;
  part("sharing").textContent = known && !item.shareable ? "· with this one, the dataset cannot be pushed" : "";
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
  const { token, seen } = view.item;
  ask("decide", { token, seen, reason, fields }, (answer) => {
    if (answer.edits_saved) drafts.delete(draftKey(token));
    startPause();
    draw(answer);
  });
}

async function publish() {
  if (busy) return;
  notify("Exporting…");
  let text = "";
  await ask("publish", {}, (answer) => (text = answer.text));
  notify(text);
}

part("start").onsubmit = (event) => {
  event.preventDefault();
  who = { rater: part("rater").value.trim() };
  localStorage.setItem("avdialog-rater", who.rater);
  ask("resume");
};
part("leave").onclick = () => {
  all("video").forEach((each) => each.pause());
  part("work").hidden = true;
  part("start").hidden = false;
};
part("back").onclick = () => ask("show", { position: view.position - 1 });
part("skip").onclick = () => ask("show", { position: view.position + 1 });
part("skipped").onclick = () => ask("resume");
part("goto").onchange = () => part("goto").value && ask("show", { position: part("goto").value - 1 });
part("play").onclick = () => {
  stopAt = Infinity;
  play();
};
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

document.addEventListener("keydown", (event) => {
  if (part("work").hidden || event.isComposing) return;
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  if (key === "escape") return document.activeElement?.blur();
  const typing = event.target.matches("textarea, input:not([type=checkbox])");
  const plain = !(typing || command || event.altKey);
  const id = command && key === "enter" ? "accept" : plain && { a: "accept", b: "back", s: "skip", p: "play" }[key];
  const node = id ? part(id) : plain && /^[1-5]$/.test(key) && all("#reasons button")[key - 1];
  if (!node) return;
  event.preventDefault();
  if (pause && node.matches("#accept, #reasons button")) startPause();
  if (!event.repeat) node.click();
});

part("rater").value ||= localStorage.getItem("avdialog-rater") ?? "";
part("rater").focus();
part("begin").disabled = false;
