// A streamed item: the user's words, its slots and the model's speech on one clock.
const ROW = 26;
const MARKS = ["good", "partly", "bad", "cue"];
const LANES = { user: "User", slots: "Slots", model: "Model" };

function events(timeline) {
  const spans = Object.entries(timeline.lanes).flatMap(([lane, some]) => some.map((span) => [...span, lane])).sort((a, b) => a[0] - b[0]);
  const rows = spans.map(([start, end, label, mark, remark, lane]) => [
    key(mark, `${start.toFixed(2)} to ${end.toFixed(2)} s`), lane === "slots" ? "Slot" : LANES[lane] ?? lane, [make("b", {}, label), ` ${remark}`]]);
  return make("div.text.events", {}, lines(rows));
}

// Each span's row in its lane, so that none covers another.
function stack(spans, seconds) {
  const [ends, rows] = [[], new Map()];
  for (const span of [...spans].sort((a, b) => a[0] - b[0])) {
    const free = ends.findIndex((end) => end <= span[0]);
    rows.set(span, free < 0 ? ends.length : free);
    ends[rows.get(span)] = Math.max(span[1], span[0] + seconds / 200);
  }
  return [rows, Math.max(ends.length, 1)];
}

function timelineLegend(timeline, playable) {
  const meanings = { plain: "speech that is not graded", ...data.legends[timeline.legend] };
  const marks = new Set(Object.values(timeline.lanes).flat().map((span) => span[3]));
  const notes = [
    playable && "Click the timeline to play from there. The blue line follows the sound.",
    playable && timeline.hums && "A hum stands for the model's speech, which was text alone.",
    !timeline.transcribed && "The data has no transcript of the user's words.",
  ];
  return make("p.timeline-legend.small", {},
    ["good", "partly", "bad", "plain"].filter((mark) => marks.has(mark)).map((mark) => key(mark, meanings[mark] ?? mark)),
    timeline.cues.length > 0 && key("cue", `dashed line: ${meanings.cue}`),
    make("span.notes", {}, notes.filter(Boolean).join(" ")));
}

function player(question, timeline) {
  const { seconds } = timeline;
  const lanes = make("div.lanes", { role: "img", ariaLabel: `Timeline of ${question.key}` });
  const place = (element, start, more) => {
    Object.assign(element.style, { left: percent(Math.min(Math.max(start / seconds, 0), 1)), ...more });
    lanes.append(element);
  };
  for (let at = 0; at <= seconds; at += 5 * (1 + Math.floor(seconds / 35))) place(make("div.tick", {}, make("span", {}, `${at} s`)), at);
  let height = 4;
  for (const [name, spans] of Object.entries(timeline.lanes)) {
    const [rows, count] = stack(spans, seconds);
    place(make("div.lane", {}, LANES[name] ?? name), 0, { top: `${height}px`, left: "" });
    for (const span of spans) {
      const [start, end, label, mark, remark] = span;
      const width = percent(Math.max(Math.min(end, seconds) - Math.max(start, 0), 0) / seconds);
      place(make(`div.span.${mark}`, { title: remark ? `${label}: ${remark}` : label }, label), start, { top: `${height + ROW * rows.get(span)}px`, width });
    }
    height += ROW * count + 6;
  }
  lanes.style.height = `${height}px`;
  for (const cue of timeline.cues) place(make("div.cue"), cue);

  const sound = timeline.sound && figure(timeline.sound);
  const picture = question.media.filter((file) => file.kind === "video").map((file) => figure(file));
  const made = make("div.player", {}, picture, make("div", {}, lanes, sound, timelineLegend(timeline, timeline.sound?.url)));
  const [audio, video] = ["audio", "video"].map((name) => made.querySelector(name));
  if (audio) lead(audio, video, lanes, timeline);
  return made;
}

// The sound leads: the playhead and the muted video follow it, past the waits that were skipped.
function lead(audio, video, lanes, { seconds, skips }) {
  const now = lanes.appendChild(make("div.now"));
  lanes.classList.add("playable");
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
  lanes.addEventListener("click", async (event) => {
    const area = lanes.getBoundingClientRect();
    const time = (seconds * (event.clientX - area.left)) / area.width;
    await seekable(audio);
    audio.currentTime = time;
    audio.play().catch(() => {});
  });
}
