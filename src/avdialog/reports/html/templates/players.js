// A browser allows only about a thousand players, so each loads in view and is freed out of it.
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && target.preload === "none") target.preload = "metadata";
    else if (!isIntersecting && target.preload === "metadata" && target.paused && !target.played.length) {
      target.preload = "none";
      target.setAttribute("src", target.getAttribute("src")); // `load()` would load it again
    }
  }
}, { rootMargin: "300px" });

const nextEvent = (player, name) => new Promise((resolve) => player.addEventListener(name, resolve, { once: true }));

// Resolves once a player can seek. A server without range requests, such as Python's, allows that
// only in a copy of the whole file.
function seekable(player) {
  return (player.canSeek ??= (async () => {
    if (!player.readyState) {
      player.preload = "auto";
      await nextEvent(player, "loadedmetadata");
    }
    const ranges = player.seekable;
    if (!player.src.startsWith("http") || (ranges.length && ranges.end(ranges.length - 1) > 0)) return;
    const address = new URL(player.src);
    const copy = await fetch(address).then((response) => response.ok && response.blob(), () => null);
    if (!copy || !player.isConnected) return;
    const [time, playing] = [player.currentTime, !player.paused];
    player.preload = "auto";
    player.src = URL.createObjectURL(copy) + address.hash;
    await nextEvent(player, "loadedmetadata");
    player.preload = "metadata";
    watcher.unobserve(player); // so that it is freed, if it has left the view meanwhile
    watcher.observe(player);
    if (time) player.currentTime = time;
    if (playing) player.play().catch(() => {});
  })());
}

function release(player) {
  watcher.unobserve(player);
  URL.revokeObjectURL(player.src.split("#")[0]);
  player.removeAttribute("src");
  player.load();
}

// Looks after an image or a player in a figure, and says so if it cannot be shown whole.
function attend(element) {
  const address = element.getAttribute("src");
  const complain = (words) => {
    const link = Object.assign(document.createElement("a"), { href: address, textContent: "This file" });
    const warning = Object.assign(document.createElement("p"), { className: "warning small" });
    warning.append(link, words);
    return warning;
  };
  const fail = () => {
    const isLocal = address.startsWith("file:") && location.protocol !== "file:";
    const why = isLocal ? " plays only if the page is opened from the disk." : " is not on this machine, or this browser cannot open it.";
    element.parentNode.replaceWith(complain(why));
  };
  element.addEventListener("error", fail);
  if (element.localName === "img") return;
  element.addEventListener("loadedmetadata", () => {
    if (element.localName === "video" && !element.videoWidth) element.parentNode.after(complain(" has a picture that this browser cannot show."));
    seekable(element);
  }, { once: true });
  watcher.observe(element);
}

document.addEventListener("play", ({ target }) => {
  if (target.muted) return;
  for (const other of document.querySelectorAll("audio, video")) if (other !== target && !other.muted && !other.paused) other.pause();
}, true);
