// What both review pages do. Gradio runs this with `element` and `server`, before the page's own
// script, which has NOUN, shownCase, drawCase, drawDraft, describeState, refresh and onKey.
// Whatever the server sends is set as text.
const part = (id) => element.querySelector(`#${id}`);
const all = (selector) => [...element.querySelectorAll(selector)];
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
// `busy` says what the server is doing, or is empty.
let who, view, busy = "", addresses = [];

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const button = (text, properties) => make("button", { type: "button", ...properties }, text);
const broken = (text) => make("p", { className: "broken" }, text);

// Above the buttons, a message takes room of its own, and so hides nothing that it speaks of.
function complain(text) {
  if (part("work").hidden) part("review").append(part("problem"));
  else all("nav")[0].before(part("problem"));
  part("problem").textContent = text;
  part("problem").hidden = !text;
}

// Drafts: work that is not saved yet, by case and person. The browser keeps them through a reload,
// and shares them between tabs. Where it refuses to, they last as long as the tab.
const DRAFT = "avdialog-draft ", unstored = new Map();
const draftKey = (token) => `${DRAFT}${token} ${view.person}`;

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    return undefined;
  }
}

function readDraft(token) {
  const key = draftKey(token);
  return structuredClone(unstored.get(key)) ?? stored((store) => JSON.parse(store.getItem(key)));
}

// Without a `draft`, it is removed.
function writeDraft(token, draft) {
  const key = draftKey(token);
  unstored.delete(key);
  if (!draft) stored((store) => store.removeItem(key));
  else if (!stored((store) => !store.setItem(key, JSON.stringify(draft)))) unstored.set(key, structuredClone(draft));
}

function draftTokens() {
  const keys = [...unstored.keys(), ...(stored(Object.keys) ?? [])];
  return [...new Set(keys.filter((key) => key.startsWith(DRAFT)).map((key) => key.split(" ")[1]))];
}

const draftsElsewhere = () => Object.keys(view.drafts).filter((token) => token !== shownCase()?.token && readDraft(token));
const hasDraftHere = () => !!shownCase() && !!readDraft(shownCase().token);
const draftCount = () => (view ? draftsElsewhere().length + hasDraftHere() : 0);

window.addEventListener("beforeunload", (event) => {
  if (busy === SAVING || draftCount()) event.preventDefault();
});

window.addEventListener("storage", ({ key, newValue }) => {
  if (part("work").hidden || busy || !key?.startsWith(DRAFT)) return;
  if (key !== draftKey(shownCase()?.token)) drawState();
  else if (newValue) drawDraft();
  else ask("show", { case: shownCase().token }); // The other tab may have saved it.
});

function drawState() {
  part("review").ariaBusy = !!busy;
  part("begin").textContent = busy || "Start";
  if (!view) return;
  const [text, kind] = busy ? [busy, "busy"] : hasDraftHere() ? ["Not saved", "unsaved"] : describeState();
  Object.assign(part("state"), { textContent: text, className: kind, hidden: !text });
  part("discard").hidden = !hasDraftHere();
  const others = draftsElsewhere();
  part("drafts").hidden = !others.length;
  part("drafts").replaceChildren("You have changes that are not saved on:", ...others.map((token) =>
    button(`${NOUN} ${view.drafts[token]}`, { onclick: () => ask("show", { case: token }) })));
}

// The page moves on only with the server's answer, and so only once the work is on disk.
const SAVING = "Saving…";
async function ask(call, more, then = draw, doing = "Loading…") {
  if (busy) return;
  busy = doing;
  complain("");
  drawState();
  const answer = await request(call, more);
  busy = "";
  if (answer && !answer.error) then(answer);
  else if (answer) complain(answer.error);
  else complain(`${doing === SAVING ? "Not saved. " : ""}The server did not answer. Start it again on the same port, then retry.`);
  element.dispatchEvent(new Event(answer && !answer.error ? "answered" : "failed"));
  drawState();
  if (followLater) followAddress();
  else if (!part("work").hidden) writeAddress("replaceState");
}

async function request(call, more) {
  try {
    const drafts = draftTokens(), answer = await server[call]({ ...who, drafts, ...more });
    return answer && { ...answer, askedDrafts: drafts };
  } catch {
    return undefined;
  }
}

// What is being saved must be what is shown.
for (const type of ["click", "beforeinput"]) {
  element.addEventListener(type, (event) => {
    if (!busy || event.target.closest(".player, summary")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}

// The second half of a double click must not land on whatever the first half brought up.
let clickedOn, drawn = 0;
element.addEventListener("click", (event) => {
  if (event.detail === 1) clickedOn = drawn;
  if (event.detail < 2 || clickedOn === drawn || event.target.closest("#back, #skip")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// Names may differ only at the end.
function shortened(name) {
  const letters = [...new Intl.Segmenter().segment(name)].map((each) => each.segment);
  return letters.length > 18 ? [...letters.slice(0, 9), "…", ...letters.slice(-8)].join("") : name;
}

// A turn that is held in view covers what leads up to it, and must not seem to follow what shows.
let covering;
function noteCovering(pinned) {
  covering?.disconnect();
  all(".covering, .pin-end").forEach((node) => node.remove());
  if (!pinned) return;
  const note = make("p", { className: "covering quiet", hidden: true }, "More comes before this: scroll to read it.");
  const end = make("div", { className: "pin-end" });
  pinned.prepend(note);
  pinned.after(end);
  covering = new IntersectionObserver((entries) => (note.hidden = entries.at(-1).isIntersecting));
  covering.observe(end);
}

function draw(answer) {
  const first = part("work").hidden;
  view = answer;
  drawn++;
  players().forEach((each) => each.remove());
  addresses.splice(0).forEach((address) => URL.revokeObjectURL(address));
  const shown = { start: false, work: true, sheet: shownCase(), end: !shownCase() };
  for (const [id, visible] of Object.entries(shown)) part(id).hidden = !visible;
  part("leave").replaceChildren(make("bdi", {}, shortened(who.rater)));
  part("goto").value = "";
  for (const id of ["sheet", "sections", "rubric"]) part(id).scrollTop = 0;
  document.activeElement?.blur();
  part("sections").focus({ preventScroll: true });
  complain(view.warning ?? "");
  drawState(); // First, since its banner takes room from the case.
  drawCase();
  if (!followLater) writeAddress(first ? "replaceState" : "pushState");
}

function drawPlace(total, done) {
  part("place").textContent = shownCase() ? `${view.position + 1} of ${total}` : "End";
  Object.assign(part("bar"), { max: total, value: done });
  part("back").disabled = view.position === 0;
  part("skip").disabled = !shownCase();
}

// The address names the case, so that it can be reloaded and linked.
let followLater = false;
const address = () => new URLSearchParams(location.hash.slice(1));

function writeAddress(how) {
  const named = Object.entries({ rubric: who.role, [NOUN]: shownCase()?.link }).filter(([, value]) => value);
  const hash = named.length ? `#${new URLSearchParams(named)}` : "";
  if (hash !== location.hash) history[how](null, "", location.pathname + location.search + hash);
}

function followAddress() {
  followLater = !!busy;
  if (busy || part("work").hidden) return;
  ask("resume", { case: address().get(NOUN), role: address().get("rubric") ?? who.role }, (answer) => {
    part("work").hidden = true; // So that the history gains no entry.
    draw(answer);
  });
}
window.addEventListener("hashchange", followAddress);

function begin(more, wanted) {
  who = { rater: part("rater").value.trim(), ...more };
  stored((store) => store.setItem("avdialog-rater", who.rater));
  ask("resume", { case: wanted });
}

function offerStart() {
  part("rater").value ||= stored((store) => store.getItem("avdialog-rater")) ?? "";
  part("rater").focus();
  part("begin").disabled = false;
}

part("leave").onclick = () => {
  players().forEach((each) => each.pause());
  const count = draftCount();
  part("kept").hidden = !count;
  part("kept").replaceChildren(make("bdi", {}, who.rater),
    ` has changes on ${counted(count, NOUN)} that are not saved. This browser keeps them under that name alone.`);
  part("work").hidden = true;
  part("start").hidden = false;
  complain("");
  history.replaceState(null, "", location.pathname + location.search);
  offerStart();
};
part("back").onclick = () => ask("show", { position: view.position - 1 });
part("skip").onclick = () => ask("show", { position: view.position + 1 });
part("jump").onsubmit = (event) => {
  event.preventDefault();
  if (part("goto").value.trim()) ask("show", { case: part("goto").value });
};
part("discard").onclick = () => {
  writeDraft(shownCase().token);
  complain("");
  drawDraft();
  part("sections").focus({ preventScroll: true });
};

const players = () => all("audio, video");

function content(section) {
  if (section.error) return broken(section.error);
  if (!section.kind) return make("p", { dir: "auto" }, section.text);
  const raw = atob(section.data), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const src = URL.createObjectURL(new Blob([bytes], { type: section.mime }));
  addresses.push(src);
  const node = section.kind === "image"
    ? make("img", { src, alt: section.title })
    : make(section.kind, { src, controls: true, preload: "auto", playsInline: true, tabIndex: -1 });
  node.onerror = () => {
    node.replaceWith(broken(`This browser cannot show this ${section.kind}.`));
    refresh();
  };
  return section.kind === "image" ? node : player(node);
}

// A browser's own controls keep keys from the page, so a frame around them takes the focus.
function player(node) {
  const frame = make("div", { className: "player", tabIndex: 0, role: "group",
    ariaLabel: "Player: space plays, and the left and right arrows seek" }, node);
  node.onplay = () => players().forEach((other) => other === node || other.pause());
  const takeFocus = () => document.activeElement === node && frame.focus({ preventScroll: true });
  // Their menu gets the focus after the click, and would close without it.
  node.onfocus = () => node.matches(":active") && takeFocus();
  for (const type of ["playing", "pause", "ratechange", "volumechange"]) node.addEventListener(type, takeFocus);
  frame.onmouseleave = takeFocus;
  frame.onkeydown = (event) => {
    const step = { ArrowLeft: -2, ArrowRight: 2 }[event.key];
    if (step) node.currentTime += step;
    else if (event.key === " ") node[node.paused ? "play" : "pause"]();
    else return;
    event.preventDefault();
  };
  return frame;
}

// Each recording in turn, or stop.
function play() {
  const list = players();
  if (list.some((each) => !each.paused)) return list.forEach((each) => each.pause());
  list.forEach((each, n) => {
    each.currentTime = 0;
    each.onended = () => {
      each.onended = null;
      list[n + 1]?.play();
    };
  });
  list[0]?.play();
}
part("play").onclick = () => play();

// On a keyboard for another script, a letter or digit goes by its place.
function keyOf({ key, code }) {
  const placed = /^[^\0-\x7f]$/.test(key) && /^(?:Key|Digit)(.)$/.exec(code);
  return (placed ? placed[1] : key).toLowerCase();
}

document.addEventListener("keydown", (event) => {
  if (part("work").hidden || event.isComposing || event.altKey) return;
  const key = keyOf(event), command = event.ctrlKey || event.metaKey;
  if (key === "escape") return part("sections").focus({ preventScroll: true });
  const typing = event.target.matches("textarea, input:not([type=checkbox], [type=radio])");
  if (command ? key !== "enter" : typing) return;
  const shortcut = command ? "command-enter" : key, id = { b: "back", s: "skip", p: "play" }[shortcut];
  if (!onKey(shortcut, event) && !id && shortcut !== "g") return;
  event.preventDefault();
  if (event.repeat) return;
  if (id) part(id).click();
  else if (shortcut === "g") part("goto").focus();
});

