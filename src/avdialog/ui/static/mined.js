// The page for mined items. It follows common.js.
const CONDITIONS = { audio: "Audio only", audio_video: "Audio and video" };
// By token: edits that are not saved yet, and the media of this item and the next.
const drafts = new Map(), fetched = new Map();
let fields, speakers, stopAt = Infinity;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const words = (name) => name.replaceAll("_", " ");
const button = (text, properties) => make("button", { type: "button", ...properties }, text);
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
  drafts.set(view.item.token, fields);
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

function drawFields() {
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
  const { about, decision, doubts, mined } = item;
  fields = drafts.get(item.token) ?? structuredClone(item.fields);
  speakers = [...new Set([...mined.history.map((each) => each.speaker), mined.role])].sort();
  part("doubts").textContent = `⚠ Doubtful: ${doubts.join(" · ")}`;
  if (decision) {
    const verdict = decision.reason ? `Rejected (${words(decision.reason)})` : "Accepted";
    const edits = Object.keys(decision.edits).map(words).join(", ");
    part("decision").className = `banner ${decision.verdict}`;
    part("decision").textContent = `${verdict} by ${decision.who}, ${new Date(decision.when).toLocaleString()}.`
      + (edits && ` Edited: ${edits}.`);
  }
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
    doubts: item?.doubts.length, decision: item?.decision };
  for (const [id, visible] of Object.entries(shown)) part(id).hidden = !visible;
  part("place").textContent = item ? `${position + 1} of ${total}` : "End";
  part("count").textContent = `${count("accepted")} accepted, ${count("rejected")} rejected, ${left} to go`;
  Object.assign(part("bar"), { max: total, value: total - left });
  part("leave").textContent = who.rater;
  part("goto").value = "";
  part("ending").textContent = left ? `${left} still to check.` : "All are checked. Thank you.";
  part("back").disabled = position === 0;
  for (const node of all("#skip, #play, #reasons button")) node.disabled = !item;
  stopAt = Infinity;
  if (item) drawItem(item);
  for (const id of ["sheet", "sections", "rubric"]) part(id).scrollTop = 0;
  if (item) part("next").scrollIntoView({ block: "nearest" });
  document.activeElement?.blur();
  complain(view.warning ?? "");
  notify("");
  refresh();
}

function refresh() {
  const { item } = view, edits = item && !same(fields, item.mined);
  // Nobody may accept what they could not see and hear.
  part("accept").disabled = all("video").filter((each) => each.videoWidth).length < 2;
  part("accepting").textContent = edits ? "Accept edited" : "Accept";
  part("undo").disabled = !edits;
  const known = item && fields.licence === item.fields.licence;
  part("sharing").textContent = known && !item.shareable ? "· with this one, the dataset cannot be pushed" : "";
}

function decide(reason) {
  const { token, seen } = view.item;
  ask("decide", { token, seen, reason, fields }, (answer) => {
    if (!answer.warning) drafts.delete(token);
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
  if (part("work").hidden || event.repeat || event.isComposing) return;
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  if (key === "escape") return document.activeElement?.blur();
  const typing = event.target.matches("textarea, input:not([type=checkbox])");
  const plain = !(typing || command || event.altKey);
  const id = command && key === "enter" ? "accept" : plain && { a: "accept", b: "back", s: "skip", p: "play" }[key];
  const node = id ? part(id) : plain && /^[1-5]$/.test(key) && all("#reasons button")[key - 1];
  if (!node) return;
  event.preventDefault();
  node.click();
});

part("rater").value ||= localStorage.getItem("avdialog-rater") ?? "";
part("rater").focus();
part("begin").disabled = false;
