// Lets a clinician place landmarks on a refused scan, and puts them in the form as CSV in the scan's own frame.

import { Camera } from "./camera.js";
import { loadMeshes, paint, rgb } from "./meshes.js";
import { Scene } from "./scene.js";
import { steer } from "./steering.js";

const CLAY = rgb("#e6e1da");
// Fewer points do not fix a pose.
const FEWEST_POINTS = 3;

async function start(root) {
  const { arrays, millimetres, toScan } = await loadMeshes(root.dataset.url);
  const points = millimetres("scan");
  const mesh = { points, triangles: arrays.scan_triangles, colours: paint(points.length / 3, () => CLAY) };
  const scene = new Scene(root.querySelector("canvas"), new Camera(points, false));
  const choices = [...root.querySelectorAll("[name=landmark]")];
  const status = root.querySelector("[role=status]");
  const placed = new Map();

  function update() {
    const rows = [...placed].map(([choice, point]) => [choice.value, ...toScan(point)].join());
    root.querySelector("[name=landmarks]").value = rows.length ? ["landmark,x,y,z", ...rows].join("\n") : "";
    for (const choice of choices) choice.closest("label").classList.toggle("placed", placed.has(choice));
    scene.mark([...placed].map(([choice, point]) => [choices.indexOf(choice) + 1, point]));
    const tooFew = placed.size > 0 && placed.size < FEWEST_POINTS;
    choices[0].setCustomValidity(tooFew ? "Place at least three points, or clear them." : "");
    status.textContent = `${placed.size} of ${choices.length} placed.`;
  }

  steer(scene, root, (x, y) => {
    const point = scene.camera.pick(mesh, x, y);
    if (!point) return void (status.textContent = "That point is not on the scan.");
    placed.set(choices.find((choice) => choice.checked), point);
    const next = choices.find((choice) => !placed.has(choice));
    if (next) next.checked = true;
    update();
  });
  root.querySelector("[data-clear]").addEventListener("click", () => {
    placed.clear();
    choices[0].checked = true;
    update();
  });
  scene.show(mesh);
  update();
}

const root = document.querySelector("#viewer");
start(root).then(
  () => (root.dataset.state = "ready"),
  (error) => {
    root.dataset.state = "unavailable";
    console.warn(error);
  },
);
