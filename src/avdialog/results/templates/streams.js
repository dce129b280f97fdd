// The sound leads: the playhead and the muted video follow it.
for (const article of document.querySelectorAll("article:has(audio)")) {
  const [audio, video, lanes, now] = ["audio", "video", ".lanes", ".now"].map((name) => article.querySelector(name));
  const seconds = Number(article.dataset.seconds);
  const follow = () => {
    for (const end of ["x1", "x2"]) now.setAttribute(end, `${(100 * audio.currentTime) / seconds}%`);
    if (!video) return;
    const time = Math.min(audio.currentTime, video.duration || Infinity);
    if (!video.seeking && Math.abs(video.currentTime - time) > 0.15) video.currentTime = time;
    if (audio.paused || time === video.duration) video.pause();
    else if (video.paused) video.play().catch(() => {});
  };
  const tick = () => {
    follow();
    if (!audio.paused) requestAnimationFrame(tick);
  };
  audio.addEventListener("play", () => {
    for (const other of document.querySelectorAll("audio")) if (other !== audio) other.pause();
    tick();
  });
  audio.addEventListener("seeked", follow);
  lanes.addEventListener("click", (event) => {
    const box = lanes.getBoundingClientRect();
    audio.currentTime = (seconds * (event.clientX - box.left)) / box.width;
    audio.play();
  });
}
// First frames are loaded as they come into view, since a page may hold hundreds of videos.
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) entry.target.preload = "metadata";
});
for (const video of document.querySelectorAll("video")) watcher.observe(video);
