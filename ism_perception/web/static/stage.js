// The frame with its masks: draws them, zooms, and turns the pointer into pixels of the frame.

const stage = document.getElementById("stage");
const [photo, marks, captions, band] = ["photo", "marks", "captions", "band"].map((id) => document.getElementById(id));
const MIN_DRAG = 8; // screen pixels
const MIN_VIEW = 48; // frame pixels

let frame, selected, view;

function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const shape = (tag, attributes) => assign(document.createElementNS(stage.namespaceURI, tag), attributes);

export function draw(newFrame, newSelected) {
  const changed = newFrame.id !== frame?.id;
  [frame, selected] = [newFrame, newSelected];
  if (changed) {
    assign(photo, { href: `/frames/${frame.id}.png`, width: frame.size[0], height: frame.size[1] });
    look(0, 0, Infinity);
  }
  marks.replaceChildren(
    ...frame.marks.map((mark) =>
      shape("path", {
        d: mark.path,
        color: mark.colour,
        class: `${mark.kind} ${mark === selected ? "selected" : ""}`,
        "data-id": mark.id,
      }),
    ),
  );
  drawCaptions();
}

// Text and dots keep their size on the screen, so they follow every zoom.
function drawCaptions() {
  const unit = 1 / stage.getScreenCTM().a;
  const texts = frame.marks
    .filter((mark) => mark.name && (mark === selected || (mark.kind !== "part" && selected?.kind !== "proposal")))
    .map((mark) => {
      const [x, y] = [mark.box[0], Math.max(mark.box[1] - 5 * unit, 14 * unit)];
      const text = shape("text", { x, y, color: mark.colour, "font-size": 13 * unit, "stroke-width": 3 * unit });
      text.textContent = { proposal: `${mark.name}?`, rejected: `not ${mark.name}` }[mark.kind] ?? mark.name;
      return text;
    });
  const dots = (selected?.clicks ?? []).map(([x, y, on]) =>
    shape("circle", { cx: x + 0.5, cy: y + 0.5, r: 4 * unit, class: on ? "" : "off" }),
  );
  captions.replaceChildren(...texts, ...dots);
}

// Show `width` pixels of the frame around a point, without leaving the frame.
function look(x, y, width) {
  const [frameWidth, frameHeight] = frame.size;
  const aspect = stage.clientWidth / stage.clientHeight;
  width = Math.min(Math.max(width, MIN_VIEW), Math.max(frameWidth, frameHeight * aspect));
  const within = (centre, side, whole) => (side >= whole ? whole / 2 : Math.min(Math.max(centre, side / 2), whole - side / 2));
  const height = width / aspect;
  view = { x: within(x, width, frameWidth), y: within(y, height, frameHeight), width };
  view.whole = width >= frameWidth - 1 && height >= frameHeight - 1;
  stage.setAttribute("viewBox", [view.x - width / 2, view.y - height / 2, width, height].join(" "));
  drawCaptions();
}

export function zoomTo([x0, y0, x1, y1]) {
  const aspect = stage.clientWidth / stage.clientHeight;
  look((x0 + x1) / 2, (y0 + y1) / 2, 3.5 * Math.max(x1 - x0, (y1 - y0) * aspect));
}

export function toggleZoom() {
  if (!view.whole) look(0, 0, Infinity);
  else if (selected) zoomTo(selected.box);
  else look(view.x, view.y, view.width / 2);
}

const inFrame = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(stage.getScreenCTM().inverse());

function boxBetween(first, last) {
  const [a, b] = [inFrame(first), inFrame(last)];
  return [Math.min(a.x, b.x), Math.min(a.y, b.y), Math.max(a.x, b.x), Math.max(a.y, b.y)];
}

// Calls `pointed(where, event, mark)`: `where` is {point} or {box}, and `mark` is what lay under a click.
export function onPoint(pointed) {
  let down;
  const dragged = (event) => Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > MIN_DRAG;
  const release = () => {
    down = null;
    assign(band, { width: 0, height: 0 });
  };
  stage.oncontextmenu = (event) => event.preventDefault();
  stage.onpointercancel = release;
  stage.onpointerdown = (event) => {
    down = frame && event.isPrimary && event.button !== 1 ? event : null;
    stage.setPointerCapture(event.pointerId);
  };
  stage.onpointermove = (event) => {
    if (!down || !dragged(event)) return;
    const [x, y, right, bottom] = boxBetween(down, event);
    assign(band, { x, y, width: right - x, height: bottom - y });
  };
  stage.onpointerup = (event) => {
    if (!down) return;
    const { x, y } = inFrame(down);
    const under = [...marks.children].findLast((path) => path.isPointInFill(Object.assign(stage.createSVGPoint(), { x, y })));
    if (dragged(event)) pointed({ box: boxBetween(down, event) }, down);
    else pointed({ point: [Math.floor(x), Math.floor(y)] }, down, frame.marks.find((mark) => mark.id === under?.dataset.id));
    release();
  };
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const [at, factor] = [inFrame(event), Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.3))];
  if (view.width * factor >= MIN_VIEW) look(at.x + (view.x - at.x) * factor, at.y + (view.y - at.y) * factor, view.width * factor);
}, { passive: false });

new ResizeObserver(() => view && look(view.x, view.y, view.whole ? Infinity : view.width)).observe(stage.parentNode);
