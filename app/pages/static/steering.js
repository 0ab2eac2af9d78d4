// Moves a scene's camera by mouse, touch, keyboard and the buttons around it.

const DEGREES_PER_PIXEL = 0.4;
const [KEY_DEGREES, KEY_PIXELS, ZOOM_STEP] = [10, 6, 1.25];
// A press that moves less than this is a tap, not a drag. Fingers wobble.
const TAP_PIXELS = 6;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

// `onTap` gets view coordinates: those of a click or tap, or the centre when Enter is pressed.
export function steer(scene, root, onTap = () => {}) {
  steerByPointer(scene, onTap);
  steerByKeys(scene, onTap);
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

function steerByPointer(scene, onTap) {
  const { canvas, camera } = scene;
  const pointers = new Map();
  let travelled = 0;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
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
    if (other) camera.magnify(span(event) / span(before));
    if (other || event.shiftKey) pan(scene, right / pointers.size, down / pointers.size);
    else camera.turn(right * DEGREES_PER_PIXEL, down * DEGREES_PER_PIXEL);
    scene.redraw();
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || travelled >= TAP_PIXELS || event.button !== 0) return;
    const [right, up] = [event.offsetX - canvas.clientWidth / 2, canvas.clientHeight / 2 - event.offsetY];
    onTap(right / scene.pixelsPerMm, up / scene.pixelsPerMm);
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
