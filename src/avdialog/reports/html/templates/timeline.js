// A streamed item: its slots and the model's speech on one clock.
function events(timeline) {
  const spans = Object.values(timeline.lanes).flat().sort((a, b) => a[0] - b[0]);
  const rows = spans.map(([start, end, label, mark, remark]) => [
    make(`span.key.${mark}`, {}, `${start.toFixed(2)} to ${end.toFixed(2)} s`), [make("b", {}, label), ` ${remark}`]]);
  return make("div.text", {}, lines(rows));
}

function player(question, timeline) {
  const { seconds } = timeline;
  const lanes = make("div.lanes", { role: "img", ariaLabel: `Timeline of ${question.key}` });
  const place = (element, start, more) => {
    Object.assign(element.style, { left: percent(Math.min(start / seconds, 1)), ...more });
    lanes.append(element);
  };
  for (let at = 0; at <= seconds; at += 5 * (1 + Math.floor(seconds / 45))) place(make("div.tick", {}, make("span", {}, `${at} s`)), at);
  Object.entries(timeline.lanes).forEach(([name, spans], number) => {
    const top = `${4 + 30 * number}px`;
    place(make("div.lane", {}, name), 0, { top, left: "" });
    for (const [start, end, label, mark, remark] of spans) {
      const width = percent(Math.max(Math.min(end, seconds) - start, 0) / seconds);
      place(make(`div.span.${mark}`, { title: remark ? `${label}: ${remark}` : label }, label), start, { top, width });
    }
  });
  for (const cue of timeline.cues) place(make("div.cue", { title: "The user speaks up" }), cue);

  const sound = timeline.sound && figure(timeline.sound);
  const picture = question.media.filter((file) => file.kind === "video").map((file) => figure(file));
  const made = make("div.player", {}, picture, make("div", {}, lanes, sound));
  const [audio, video] = ["audio", "video"].map((name) => made.querySelector(name));
  if (audio) lead(audio, video, lanes, timeline);
  return made;
}

// The sound leads: the playhead and the muted video follow it, past the waits that were skipped.
function lead(audio, video, lanes, { seconds, skips }) {
  const now = lanes.appendChild(make("div.now"));
  if (video) Object.assign(video, { muted: true, controls: false, playsInline: true });
  const follow = () => {
    now.style.left = percent(audio.currentTime / seconds);
    if (!video) return;
    const shown = skips.reduce((at, [from, to]) => (at < from ? at : at + to - from), audio.currentTime);
    const time = Math.min(shown, video.duration || Infinity);
    if (!video.seeking && Math.abs(video.currentTime - time) > 0.15) video.currentTime = time;
    if (audio.paused || time === video.duration) video.pause();
    else if (video.paused) video.play().catch(() => {});
  };
  const tick = () => {
    follow();
    if (!audio.paused) requestAnimationFrame(tick);
  };
  audio.addEventListener("play", tick);
  audio.addEventListener("seeked", follow);
  lanes.addEventListener("click", (event) => {
    const area = lanes.getBoundingClientRect();
    audio.currentTime = (seconds * (event.clientX - area.left)) / area.width;
    audio.play().catch(() => {});
  });
}
