const OUTCOMES = { right: "Right", partly: "Partly right", wrong: "Wrong", unanswered: "No answer could be read, which counts as wrong" };
let sample, number = 0, forms = [], addresses = [];
const place = () => ({ benchmark: part("benchmark").value, task: part("task").value, number });
const players = () => [...element.querySelectorAll("audio, video")];

function clear(status) {
  addresses.splice(0).forEach((each) => URL.revokeObjectURL(each));
  delete turns.mark;
  fill("questions");
  fill("marking");
  fill("place", status);
  show("score", false);
}

function openBenchmark() {
  clear("Getting the sample. The first time, it may take a minute to make.");
  fill("source");
  options("task", []);
  part("next").disabled = true;
  const asked = ask("tasks", place());
  asked.catch(() => fill("place"));
  latest("round", asked, (answer) => {
    sample = answer;
    options("task", Object.keys(sample.tasks).map((task) => [task, spaced(task)]));
    const absent = Object.entries(sample.left_out).map(([task, why]) => ` ${task} is not here, since ${why}.`);
    fill("source", `From ${sample.source}, with its public seed.`, absent);
    if (part("task").length) openRound(0);
    else fill("place", "No task of this benchmark can be tried.");
  });
}

function openRound(next) {
  const rounds = sample.tasks[part("task").value];
  number = next % rounds;
  clear(`Item ${number + 1} of ${rounds}`);
  part("next").disabled = false;
  latest("round", ask("round", place()), ({ questions }) => {
    forms = questions.map((question) => (question.seconds == null ? typed : timed)(question));
    fill("questions", forms.map((form) => form.node));
    show("score", true);
  });
}

function figures(media) {
  return media.map((each) => {
    const src = URL.createObjectURL(new Blob([Uint8Array.from(atob(each.data), (c) => c.charCodeAt(0))], { type: each.mime }));
    addresses.push(src);
    const alike = media.filter((other) => other.kind === each.kind), position = alike.indexOf(each);
    const node = each.kind === "image"
      ? make("img", { src, alt: `Image ${position}`, draggable: false })
      : make(each.kind, { src, controls: true, playsInline: true });
    node.onplay = () => players().forEach((other) => other === node || other.pause());
    // Room under the picture, since the controls would cover labels at its foot.
    if (each.kind === "video") node.onloadedmetadata = () => (node.style.aspectRatio = 1 / (node.videoHeight / node.videoWidth + 0.16));
    node.onerror = () => node.replaceWith(make("p", { className: "problem" }, `This browser cannot show this ${each.kind}.`));
    const shown = make("figure", { className: `${each.kind}${alike.length > 1 ? " several" : ""}` },
      make("div", { className: "frame" }, node), alike.length > 1 && make("figcaption", {}, `${position}`));
    return Object.assign(shown, { kind: each.kind, position });
  });
}

const asked = (question, shown, ...more) => make("div", { className: "card question" },
  make("div", { className: "media" }, shown),
  question.system && make("p", { className: "quiet" }, question.system), make("p", { className: "prompt" }, question.text), more);

function box([left, top, right, bottom], className, text) {
  const node = make("div", { className: `box ${className}` }, text && make("span", {}, text));
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((each) => `${100 * each}%`).join(" ");
  return node;
}

// Dragging over an image writes that box into the reply, in place of the selection.
function measure(frame, reply) {
  const at = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => Math.min(1, Math.max(0, v)));
  };
  frame.classList.add("measured");
  frame.onpointerdown = (down) => {
    const [x, y] = at(down);
    let corners, drawn = frame.appendChild(make("span"));
    down.preventDefault();
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (move) => {
      const [u, v] = at(move);
      corners = [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
      drawn.replaceWith((drawn = box(corners, "yours")));
    };
    frame.onpointerup = () => {
      frame.onpointermove = null;
      if (corners) reply.setRangeText(`[${corners.map((v) => v.toFixed(2)).join(", ")}]`, reply.selectionStart, reply.selectionEnd, "end");
      reply.focus();
    };
  };
}

function typed(question) {
  const shown = figures(question.media), reply = make("textarea", { rows: 2, maxLength: 4000 });
  const boxes = /\bbox\b/.test(question.text) ? shown.filter((each) => each.kind === "image") : [];
  boxes.forEach((each) => measure(each.firstChild, reply));
  const guess = make("button", { type: "button", onclick: () => (reply.value = question.guess) }, "Fill in a random reply");
  const node = asked(question, shown, make("label", {}, "Your reply", reply),
    make("p", { className: "controls" }, guess,
      boxes.length > 0 && make("span", { className: "quiet" }, "Drag over an image to write a box at the cursor.")));
  return { node, shown, reply: () => reply.value };
}

// Holding the button or the S key is speaking, on the clip's clock. The rows can be typed too.
function timed(question) {
  const shown = figures(question.media), clips = shown.map((each) => each.firstChild.firstChild), clock = clips.at(-1);
  const rows = make("div", { className: "utterances" });
  const now = () => (clock?.currentTime ?? 0).toFixed(2);
  const time = (label, value) => make("label", {}, label, make("input", { type: "number", min: 0, step: 0.01, value }));
  function add() {
    const row = make("div", { className: "controls" }, time("From (s)", now()), time("To (s)", now()),
      make("label", { className: "wide" }, "What you said", make("input", { type: "text", maxLength: 500 })),
      make("button", { type: "button", onclick: () => row.remove() }, "Remove"));
    return rows.appendChild(row).querySelectorAll("input");
  }
  let open;
  const hold = make("button", { type: "button", className: "hold" }, "Hold to speak (or hold S)");
  function speak(on) {
    if (on && !open) open = add();
    if (!on && open) [open[1].value, open] = [now(), null];
    hold.ariaPressed = String(on);
  }
  hold.onpointerdown = () => speak(true);
  hold.onpointerup = hold.onpointerleave = hold.onpointercancel = () => speak(false);
  // A picture and a sound in two files play as one.
  for (const other of clips.slice(0, -1)) {
    other.controls = false;
    other.onplay = null;
    clock.onplay = clock.onpause = clock.onseeked = () => {
      other.currentTime = clock.currentTime;
      clock.paused ? other.pause() : other.play();
    };
  }
  const node = asked(question, shown,
    make("p", { className: "controls" }, hold, make("button", { type: "button", onclick: add }, "Add a row"),
      make("span", { className: "quiet" }, "Play the clip, mark when you would speak, then type your words.")), rows);
  const reply = () => [...rows.children].map((row) => {
    const [start, end, text] = row.querySelectorAll("input");
    return { start: start.valueAsNumber, end: end.valueAsNumber, text: text.value };
  });
  return { node, shown, reply, speak, seconds: question.seconds };
}

function drawMarking({ result, answers, timelines }) {
  const numbers = Object.entries({ score: result.score, ...result.parts }).filter(([, value]) => value != null);
  const stat = (name, text) => make("div", {}, make("dt", {}, heading(name)), make("dd", {}, text));
  element.querySelectorAll(".box.true").forEach((each) => each.remove());
  answers.forEach(({ marks }, n) => marks.forEach((mark) => {
    const shown = forms[n].shown.find((each) => mark.column.startsWith(each.kind) && each.position === mark.position);
    if (mark.box) shown?.firstChild.append(box(mark.box, "true", mark.text));
    else shown?.classList.add("chosen");
  }));
  const byScore = result.score == null ? null : { 0: "wrong", 100: "right" }[result.score] ?? "partly";
  const said = (name, span) => `${name === "model" ? "You" : span.label}, ${span.start.toFixed(1)} to ${span.end.toFixed(1)} s${span.remark && `: ${span.remark}`}`;
  fill("marking", make("div", { className: "card" },
    make("dl", {}, numbers.map(([name, value]) => stat(name, figure(value, name))),
      result.false_alarms != null && stat("false_alarms", `${result.false_alarms}`)),
    result.reason && make("p", { className: "quiet" }, `There is no total here: ${result.reason}.`),
    timelines.map(({ headline, lanes }, n) => [
      make("h4", {}, headline), timelinePlot(lanes, forms[n].seconds),
      make("ul", { className: "quiet" }, Object.entries(lanes).map(([name, spans]) => lines(spans.map((span) => said(name, span)), "li"))),
    ]),
    !timelines.length && answers.map(({ truth, read, outcome, remark }, n) => [
      make("h4", {}, answers.length > 1 && `Question ${n + 1}: `, OUTCOMES[outcome ?? byScore]),
      read && make("p", { className: "prompt" }, `Your reply was read as: ${read}`),
      remark && make("p", {}, remark),
      make("p", { className: "answer" }, make("small", {}, "Reference"), "\n", truth),
    ])));
  part("marking").scrollIntoView({ block: "nearest" });
}

for (const [type, on] of [["keydown", true], ["keyup", false]]) {
  document.addEventListener(type, (event) => {
    const typing = event.target.matches("input, textarea") || event.ctrlKey || event.metaKey;
    if (event.code !== "KeyS" || !element.offsetWidth || !forms[0]?.speak || (on && typing)) return;
    // Otherwise the key would also choose another task in a list that has the focus.
    if (on) event.preventDefault();
    forms[0].speak(on);
  });
}
options("benchmark", props.about.map((name) => [name, name]));
part("benchmark").onchange = openBenchmark;
part("task").onchange = () => openRound(0);
part("next").onclick = () => openRound(number + 1);
part("score").onclick = () => {
  fill("marking");
  latest("mark", ask("mark", place(), JSON.stringify({ replies: forms.map((form) => form.reply()) })), drawMarking);
};
onTab(() => part("task").length || openBenchmark(), () => players().forEach((each) => each.pause()));
