// A drag over an image adds [image, [left, top, right, bottom]] to the value, in fractions.
element.addEventListener("pointerdown", (down) => {
  const frame = down.target.closest(".try-frame");
  if (!frame || down.button || !down.isPrimary) return;
  const at = ({ clientX, clientY }) => {
    const { left, top, width, height } = frame.querySelector("img").getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((v) => Math.min(1, Math.max(0, v)));
  };
  const [x, y] = at(down), image = Number(frame.dataset.image), outline = frame.querySelector("i");
  const box = (event) => {
    const [u, v] = at(event);
    return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
  };
  down.preventDefault();
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (move) => {
    const [left, top, right, bottom] = box(move).map((edge) => 100 * edge);
    outline.style.cssText = `display: block; inset: ${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  };
  frame.onpointerup = frame.onpointercancel = (up) => {
    frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
    outline.style.cssText = "";
    const drawn = box(up), kept = props.value.filter(([n]) => n !== image || props.most > 1);
    const isBox = up.type === "pointerup" && Math.min(drawn[2] - drawn[0], drawn[3] - drawn[1]) > 0.01;
    if (isBox && kept.filter(([n]) => n === image).length < props.most) props.value = [...kept, [image, drawn]];
  };
});
element.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const last = props.value.findLastIndex(([n]) => n === Number(target.dataset.image));
  props.value = props.value.filter((_, position) => position !== last);
});
