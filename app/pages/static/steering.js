// Moves a scene's camera by mouse, touch, keyboard and the buttons around it.

const DEGREES_PER_PIXEL = 0.4;
const [KEY_DEGREES, KEY_PIXELS, ZOOM_STEP] = [10, 6, 1.25];
// A press that moves less than this is a tap, not a drag. Fingers wobble.
const TAP_PIXELS = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

// The tool's functions get view coordinates. `tap` gets those of a click or tap, or the centre when Enter is
// pressed. `grab` gets those of a press, and takes the drag from the camera by returning a function to follow it.
export function steer(scene, root, { tap = () => {}, grab = () => null } = {}) {
  steerByPointer(scene, tap, grab);
  steerByKeys(scene, tap);
  root.addEventListener("click", ({ target }) => {
    const { look, zoom, roll } = target.closest("button")?.dataset ?? {};
    if (look) scene.camera.look(Number(look));
    if (zoom) scene.camera.magnify(ZOOM_STEP ** Number(zoom));
    if (roll) scene.camera.roll(Number(roll));
    scene.redraw();
  });
  scene.canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && document.activeElement !== scene.canvas) return; // Let the page scroll past.
    event.preventDefault();
    scene.camera.magnify(ZOOM_STEP ** (-Math.sign(event.deltaY) / 2));
    scene.redraw();
  });
}

function pan(scene, right, down) {
  scene.camera.shift[0] += right / scene.pixelsPerMm;
  scene.camera.shift[1] -= down / scene.pixelsPerMm;
}

function viewPosition({ canvas, pixelsPerMm }, { offsetX, offsetY }) {
  return [(offsetX - canvas.clientWidth / 2) / pixelsPerMm, (canvas.clientHeight / 2 - offsetY) / pixelsPerMm];
}

function steerByPointer(scene, onTap, onGrab) {
  const { canvas, camera } = scene;
  const pointers = new Map();
  let [travelled, drag] = [0, null];
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    drag = pointers.size || event.shiftKey || event.button !== 0 ? null : onGrab(...viewPosition(scene, event));
    pointers.set(event.pointerId, event);
  });
  canvas.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    pointers.set(event.pointerId, event);
    const [right, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    const span = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
    travelled += Math.hypot(right, down);
    if (travelled < TAP_PIXELS) return;
    if (drag) return drag(...viewPosition(scene, event));
    if (other) camera.magnify(span(event) / span(before));
    if (other || event.shiftKey) pan(scene, right / pointers.size, down / pointers.size);
    else camera.turn(right * DEGREES_PER_PIXEL, down * DEGREES_PER_PIXEL);
    scene.redraw();
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || travelled >= TAP_PIXELS || event.button !== 0) return;
    onTap(...viewPosition(scene, event));
  });
}

function steerByKeys(scene, onTap) {
  scene.canvas.addEventListener("keydown", (event) => {
    const [arrow, zoom] = [ARROWS[event.key], ZOOM_KEYS[event.key]];
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    if (arrow && event.shiftKey) pan(scene, arrow[0] * KEY_PIXELS, arrow[1] * KEY_PIXELS);
    else if (arrow) scene.camera.turn(arrow[0] * KEY_DEGREES, arrow[1] * KEY_DEGREES);
    else if (zoom) scene.camera.magnify(zoom);
    else if (event.key === "Enter") onTap(0, 0);
    else return;
    event.preventDefault();
    scene.redraw();
  });
}
