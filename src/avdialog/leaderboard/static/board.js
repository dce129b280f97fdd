// Gradio runs this with `element` and `props`. Whatever the server sends is set as text.
const part = (name) => element.querySelector(`[data-part="${name}"]`);
const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

const fill = (name, ...children) => part(name).replaceChildren(...present(children));
const show = (name, shown) => (part(name).hidden = !shown);
const lines = (texts, tag = "p") => texts.map((text) => make(tag, {}, text));
// A name's right-to-left characters must not reorder what stands beside it.
const isolated = (text) => make("bdi", { title: text }, text);
const counted = (n, one, many = `${one}s`) => `${n} ${n === 1 ? one : many}`;
const spaced = (name) => name.replaceAll("_", " ").replace(".", ": ");
const isTime = (name) => name.includes("latency");
const heading = (name) => spaced(name) + (isTime(name) ? "\u00a0(s)" : "");
const smallRanges = new Set();
const figure = (value, name) => value.toFixed(isTime(name) || smallRanges.has(name) ? 2 : 1).replace(/^-(?=[0.]+$)/, "");
const address = (route, query = {}) => `board/${route}?${new URLSearchParams(query)}`;

// By benchmark: the id of this visitor's latest upload, until its tab has shown it.
const uploaded = (window.avdialogUploaded ??= new Map());

function options(name, pairs, chosen) {
  fill(name, pairs.map(([value, text]) => make("option", { value }, text)));
  if (pairs.some(([value]) => value === chosen)) part(name).value = chosen;
}

function complain(text, name = "problem") {
  fill(name, text);
  show(name, text);
}

// The server's answer, or an error that can be shown.
async function ask(route, query, body) {
  let answer;
  try {
    answer = await (await fetch(address(route, query), body ? { method: "POST", body } : {})).json();
  } catch {
    throw new Error("The server did not answer. Try again.");
  }
  if (answer.error) throw new Error(answer.error[0].toUpperCase() + answer.error.slice(1));
  if (!answer.wait) return answer;
  await new Promise((resume) => setTimeout(resume, 1000));
  return ask(route, query, body);
}

// Of several requests in one lane, only the last is acted on.
const turns = {};
async function latest(lane, request, then, where = "problem") {
  const turn = (turns[lane] = {});
  element.querySelector(".board").ariaBusy = "true";
  try {
    const answer = await request;
    if (turns[lane] !== turn) return;
    complain("", where);
    then(answer);
  } catch (error) {
    if (turns[lane] === turn) complain(error.message, where);
  } finally {
    if (turns[lane] === turn) delete turns[lane];
    element.querySelector(".board").ariaBusy = String(Object.keys(turns).length > 0);
  }
}

// Each time that this tab is opened or left.
function onTab(opened, left = () => {}) {
  let open = false;
  new ResizeObserver(() => {
    if (open === element.offsetWidth > 0) return;
    open = !open;
    (open ? opened : left)();
  }).observe(element);
}

// A click on a heading sorts by it. A row with no value there comes last either way.
function sorted(rows, value, descending) {
  const having = rows.filter((row) => value(row) != null);
  const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  having.sort((a, b) => order(value(a), value(b)) * (descending ? -1 : 1));
  return [...having, ...rows.filter((row) => value(row) == null)];
}

function sorter(text, key, order, descendingFirst, redraw, properties = {}) {
  const button = make("button", { type: "button" }, text);
  const cell = make("th", { scope: "col", ...properties }, button);
  cell.dataset.key = key;
  if (order.key === key) cell.ariaSort = order.descending ? "descending" : "ascending";
  button.onclick = () => {
    order.descending = order.key === key ? !order.descending : descendingFirst;
    order.key = key;
    const table = cell.closest("table");
    redraw();
    [...table.tHead.rows[0].cells].find((each) => each.dataset.key === key).firstChild.focus();
  };
  return cell;
}

const missing = () => make("td", { className: "missing", title: "No score" }, "–");
