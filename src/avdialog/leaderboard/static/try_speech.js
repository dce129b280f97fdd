// Holding the button or the S key is speaking, on the clip's clock.
const button = element.querySelector("button");
const now = () => document.querySelector(".try-clip video, .try-clip audio[src]")?.currentTime ?? 0;
let start = null;
function speak(on) {
  if (on) start ??= now();
  else if (start !== null) trigger("submit", { start, end: now() });
  if (!on) start = null;
  button.ariaPressed = String(on);
}
button.onpointerdown = () => speak(true);
button.onpointerup = button.onpointerleave = button.onpointercancel = () => speak(false);
button.oncontextmenu = () => false;
function key(event) {
  if (!element.isConnected) return document.removeEventListener(event.type, key);
  const on = event.type === "keydown";
  const typing = event.target.matches("input, textarea") || event.ctrlKey || event.metaKey;
  if (event.code === "KeyS" && element.offsetWidth && !(on && typing)) speak(on);
}
document.addEventListener("keydown", key);
document.addEventListener("keyup", key);
