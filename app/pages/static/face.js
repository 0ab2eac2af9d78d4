// The result page's 3D face: its maps, the slider from normalised to caricature, and the fit over the scan.

import { Camera } from "./camera.js";
import { colourScale, loadMeshes, paint, rgb } from "./meshes.js";
import { Scene } from "./scene.js";
import { steer } from "./steering.js";

const [CLAY, VEIL] = [rgb("#e6e1da"), rgb("#3fa2d4")];
const MAP_STEPS_PER_UNIT = 100;

async function start(root) {
  const { meta, arrays, millimetres, fromScan } = await loadMeshes(root.dataset.url);
  const { triangles } = arrays;
  const [face, normalised, caricature, expected, scan] =
    ["face", "normalised", "caricature", "expected", "scan"].map(millimetres);
  const scene = new Scene(root.querySelector("canvas"), new Camera([...face, ...expected], true));
  const slider = root.querySelector("[name=morph]");
  const plain = (points, colour) => paint(points.length / 3, () => colour);

  function mapColours(map) {
    const colourOf = meta.scales[map] ? colourScale(meta.scales[map]) : () => CLAY;
    const grey = rgb(meta.not_assessed_colour);
    const known = arrays[`${map}_assessed`] ?? arrays.assessed;
    return paint(known.length, (i) => (known[i] ? colourOf(arrays[map]?.[i] / MAP_STEPS_PER_UNIT) : grey));
  }

  function meshes(map) {
    if (map === "expected") return [{ points: expected, triangles, colours: plain(expected, CLAY) }];
    if (map === "fit") {
      return [
        { points: scan, triangles: arrays.scan_triangles, colours: plain(scan, CLAY) },
        { points: face, triangles, colours: plain(face, VEIL), veil: true },
      ];
    }
    const [end, part] = [slider.valueAsNumber < 0 ? normalised : caricature, Math.abs(slider.valueAsNumber)];
    return [{ points: face.map((value, i) => value + part * (end[i] - value)), triangles, colours: mapColours(map) }];
  }

  function update() {
    const map = root.querySelector("[name=map]:checked").value;
    slider.disabled = map === "expected" || map === "fit";
    slider.ariaValueText = describe(slider.valueAsNumber);
    for (const note of root.querySelectorAll("[data-map]")) note.hidden = note.dataset.map !== map;
    showLegend(root.querySelector(".legend"), meta.scales[map]);
    scene.show(...meshes(map));
    const landmarks = map === "fit" ? JSON.parse(root.dataset.landmarks).map(fromScan) : [];
    scene.mark([...sides(scene.camera), ...landmarks.map((point) => ["", point])]);
  }

  for (const button of root.querySelectorAll("[data-morph]")) {
    button.addEventListener("click", () => {
      slider.value = button.dataset.morph;
      update();
    });
  }
  root.addEventListener("input", update);
  root.querySelector(".not-assessed i")?.style.setProperty("background", meta.not_assessed_colour);
  steer(scene, root);
  update();
}

// Letters beside the jaw name the patient's own sides. x points to the patient's left.
function sides({ centre: [x, y, z], radius }) {
  return [["R", -1], ["L", 1]].map(([side, sign]) => [side, [x + 0.72 * sign * radius, y - 0.7 * radius, z], "side"]);
}

function describe(morph) {
  if (morph === 0) return "As scanned";
  return `${Math.round(100 * Math.abs(morph))}% ${morph < 0 ? "normalised" : "caricature"}`;
}

function showLegend(legend, scale) {
  legend.hidden = !scale;
  if (!scale) return;
  const label = (value) => `${value > 0 ? "+" : ""}${value} ${scale.unit}`.replace("-", "−");
  legend.querySelector(".ramp").style.background = `linear-gradient(to top, ${scale.colours.join()})`;
  legend.querySelector(".low").textContent = `${label(scale.min)}\n${scale.low}`;
  legend.querySelector(".high").textContent = `${label(scale.max)}\n${scale.high}`;
}

const root = document.querySelector("#viewer");
start(root).then(
  () => (root.dataset.state = "ready"),
  (error) => {
    root.dataset.state = "unavailable";
    console.warn(error);
  },
);
