"use strict";
const { names, seenCount, colors, scenes, shapeUp } = JSON.parse(document.getElementById("viewer-data").textContent);
const element = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const css = (rgb) => `rgb(${rgb.map(Math.round).join(",")})`;
// Plotly reads some HTML tags in text.
const escaped = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;");

const TYPES = { xyz: Float32Array, uncertainty: Float32Array, prediction: Int16Array, truth: Int16Array, color: Uint8Array };
for (const scene of scenes)
  for (const [key, text] of Object.entries(scene.arrays))
    scene[key] = new TYPES[key](Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);

// The page holds only the way from itself to a cloud. Opened from a disk, it learns the rest from its own address.
function locate({ file, name }) {
  if (!file || location.protocol !== "file:") return file ?? name;
  const folders = decodeURIComponent(location.pathname).split("/").slice(0, -1);
  for (const step of file.split("/")) step === ".." ? folders.pop() : folders.push(step);
  return (location.host && `//${location.host}`) + folders.join("/").replace(/^\/(?=[A-Za-z]:)/, "");
}
for (const scene of scenes) scene.path = locate(scene);

const className = (label) => (label < 0 ? "no label" : names[label] + (label >= seenCount ? " ★" : ""));
const classLegend = (labels) => [...new Set(labels)].sort((a, b) => a - b).map((l) => [className(l), colors.at(l)]);
const RIGHT = [190, 200, 210], WRONG = [225, 30, 30], UNSCORED = [70, 70, 70];
const RAMP = [[40, 60, 140], [70, 170, 190], [245, 220, 90], [220, 40, 30]];

function ramp(fraction) {
  const place = Math.min(Math.max(fraction, 0), 0.999) * (RAMP.length - 1), low = Math.floor(place);
  return RAMP[low].map((value, part) => value + (place - low) * (RAMP[low + 1][part] - value));
}

const MODES = {
  Colour: { needs: "color", color: (s, i) => [...s.color.subarray(3 * i, 3 * i + 3)], legend: () => [] },
  Truth: { needs: "truth", color: (s, i) => colors.at(s.truth[i]), legend: (s) => classLegend(s.truth) },
  Prediction: { needs: "prediction", color: (s, i) => colors.at(s.prediction[i]), legend: (s) => classLegend(s.prediction) },
  Errors: {
    needs: "truth",
    color: (s, i) => (s.truth[i] < 0 ? UNSCORED : s.truth[i] === s.prediction[i] ? RIGHT : WRONG),
    legend: () => [["right", RIGHT], ["wrong", WRONG], ["not labelled", UNSCORED]],
  },
  Uncertainty: {
    needs: "uncertainty",
    color: (s, i) => ramp(s.uncertainty[i]),
    legend: () => [0, 0.25, 0.5, 0.75, 1].map((u) => [String(u), ramp(u)]),
  },
};

let scene = scenes[0], mode = "Prediction", visible = [], picked = null;
const clicks = [];
const axis = (rows, part) => rows.map((i) => scene.xyz[3 * i + part]);
const UP = shapeUp ?? [0, 0, 1];
const vector = ([x, y, z]) => ({ x, y, z });
// Only an orbit lets another axis than z be up.
const VIEWPOINT = shapeUp
  ? { dragmode: "orbit", camera: { up: vector(UP), eye: vector(UP.map((part) => (part ? part : 1.7))) } }
  : { camera: { eye: vector([0.5, -0.9, 1.75]) } };

function heights() {
  const along = UP.findIndex((part) => part);
  const z = scene.xyz.filter((_, place) => place % 3 === along).map((value) => value * UP[along]);
  const bottom = z.reduce((a, b) => Math.min(a, b), 0);
  return z.map((value) => value - bottom);
}

function draw() {
  if (!scene[MODES[mode].needs]) mode = "Prediction";
  const z = heights(), top = z.reduce((a, b) => Math.max(a, b), 0);
  visible = [...z.keys()].filter((i) => z[i] <= (top * element("cut").value) / 100);
  const marked = [...clicks, picked].filter((click) => click?.scene === scene).map((click) => click.row);
  const trace = (rows, more) => ({ type: "scatter3d", mode: "markers", x: axis(rows, 0), y: axis(rows, 1), z: axis(rows, 2), ...more });
  const hidden = { visible: false, showspikes: false };
  const describe = (i) => escaped(className(scene.prediction[i]) + (scene.truth ? ` (truth: ${className(scene.truth[i])})` : ""));
  for (const button of element("modes").children) {
    button.hidden = !scene[MODES[button.textContent].needs];
    button.setAttribute("aria-pressed", button.textContent === mode);
  }
  element("legend").replaceChildren(...MODES[mode].legend(scene).map(([text, rgb]) => {
    const entry = make("span", { textContent: text });
    entry.prepend(make("i", { style: `background: ${css(rgb)}` }));
    return entry;
  }));
  element("shown").textContent = `${visible.length.toLocaleString("en")} of ${scene.points.toLocaleString("en")} points`;
  return Plotly.react(
    "cloud",
    [
      trace(visible, { text: visible.map(describe), hoverinfo: "text", marker: { size: 2.8, color: visible.map((i) => css(MODES[mode].color(scene, i))) } }),
      trace(marked, { hoverinfo: "skip", marker: { size: 6, color: "black", symbol: "diamond" } }),
    ],
    {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: false,
      uirevision: scene.name,
      scene: { aspectmode: "data", xaxis: hidden, yaxis: { ...hidden }, zaxis: { ...hidden }, ...VIEWPOINT },
    },
    { responsive: true, displaylogo: false, showSendToCloud: false },
  );
}

function open(chosen) {
  scene = chosen;
  element("cloud-path").value = scene.path;
  // A ceiling, which shows as many points at the top, would hide the room.
  const z = heights(), top = z.reduce((a, b) => Math.max(a, b), 0);
  element("cut").value = !shapeUp && z.filter((height) => height > 0.85 * top).length > 0.15 * z.length ? 85 : 100;
  return draw();
}

function csvCell(text) {
  const guarded = /^[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

const position = ({ scene, row }) => scene.toFile.map((factors) =>
  factors.reduce((sum, factor, part) => sum + factor * (scene.origin[part] + scene.xyz[3 * row + part]), 0).toFixed(4));
const clicksCsv = () => ["file,x,y,z,class", ...clicks.map((c) => [csvCell(c.scene.path), ...position(c), csvCell(c.name)].join(","))].join("\n") + "\n";

function showClicks() {
  element("picked").textContent = picked ? position(picked).join(", ") : "No point picked";
  element("add-click").disabled = !picked || !element("class-name").value.trim();
  element("undo-click").disabled = element("save-clicks").disabled = !clicks.length;
  element("clicks").textContent = clicks.length ? clicksCsv() : "";
}

function changeClicks(change) {
  change();
  showClicks();
  draw();
}

element("scene").append(...scenes.map((s) => make("option", { textContent: s.name })));
element("scene").hidden = scenes.length < 2;
element("scene").onchange = (event) => open(scenes[event.target.selectedIndex]);
element("modes").append(...Object.keys(MODES).map((name) => make("button", { textContent: name, onclick: () => { mode = name; draw(); } })));
element("cut").onchange = draw;
element("class-names").append(...names.map((name) => make("option", { value: name })));
element("cloud-path").oninput = (event) => { scene.path = event.target.value; showClicks(); };
element("class-name").oninput = showClicks;
element("add-click").onclick = () => changeClicks(() => { clicks.push({ ...picked, name: element("class-name").value.trim() }); picked = null; });
element("undo-click").onclick = () => changeClicks(() => clicks.pop());
element("save-clicks").onclick = () => make("a", { href: URL.createObjectURL(new Blob([clicksCsv()], { type: "text/csv" })), download: "clicks.csv" }).click();

open(scene).then((plot) => {
  // Plotly's own 3D click also fires when a drag starts, and again on each redraw.
  let hovered = null, pressed = null;
  plot.on("plotly_hover", (event) => (hovered = { scene, row: visible[event.points[0].pointNumber] }));
  plot.on("plotly_unhover", () => (hovered = null));
  plot.addEventListener("pointerdown", (event) => (pressed = event), true);
  plot.addEventListener("pointerup", (event) => {
    if (shapeUp || !hovered || !pressed || Math.hypot(event.x - pressed.x, event.y - pressed.y) > 3) return;
    element("teaching").open = true;
    changeClicks(() => (picked = hovered));
  }, true);
});
