// Gradio runs this with `element` and `server`. Whatever the server sends is set as text.
const part = (id) => element.querySelector(`#${id}`);
const all = (selector) => [...element.querySelectorAll(selector)];
let who, view, busy = false, addresses = [];

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function complain(text) {
  part("problem").textContent = text;
  part("problem").hidden = !text;
}

// The page moves on only with the server's answer, and so only once the work is on disk.
async function ask(call, more, then = draw) {
  if (busy) return;
  busy = true;
  let answer;
  try {
    answer = await server[call]({ ...who, ...more });
  } catch {
    // Said below.
  }
  busy = false;
  complain(answer ? answer.error ?? "" : "The server did not answer. Start it again, then retry.");
  if (answer && !answer.error) then(answer);
}

// The second half of a double click must not land on whatever the first half brought up.
let clickedOn;
element.addEventListener("click", (event) => {
  if (event.detail === 1) clickedOn = view;
  if (event.detail < 2 || clickedOn === view || event.target.closest("#back, #skip")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

const broken = (text) => make("p", { className: "broken" }, text);

function content(section) {
  if (section.error) return broken(section.error);
  if (!section.kind) return make("p", { dir: "auto" }, section.text);
  const raw = atob(section.data), bytes = new Uint8Array(raw.length);
  for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
  const src = URL.createObjectURL(new Blob([bytes], { type: section.mime }));
  addresses.push(src);
  const node = section.kind === "image"
    ? make("img", { src, alt: section.title })
    : make(section.kind, { src, controls: true, preload: "auto" });
  node.onplay = () => all("audio, video").forEach((other) => other === node || other.pause());
  node.onerror = () => {
    node.replaceWith(broken(`This browser cannot show this ${section.kind}.`));
    refresh();
  };
  return node;
}

// Each recording in turn, or stop.
function play() {
  const players = all("audio, video");
  if (players.some((each) => !each.paused)) return players.forEach((each) => each.pause());
  players.forEach((each, n) => {
    each.currentTime = 0;
    each.onended = () => {
      each.onended = null;
      players[n + 1]?.play();
    };
  });
  players[0]?.play();
}
