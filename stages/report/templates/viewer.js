// The scenes that a report or a viewer holds, in a CloudView.
const { names, seenCount, colors, scenes, shapeUp } = JSON.parse(element("viewer-data").textContent);
const decoded = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const classes = names.map((name, label) => ({ name: name + (label >= seenCount && seenCount ? " ★" : ""), color: colors[label] }));
const BLOCK = 2 ** 15;
const view = new CloudView(element("cloud"), {
  color: "Colour", height: "Height", intensity: "Intensity", own: "Truth", prediction: "Prediction", errors: "Errors", uncertainty: "Uncertainty",
});

async function openScene({ count, fields, ...packed }) {
  const points = decoded(packed.points).buffer, labels = decoded(packed.labels), floats = new Float32Array(points), words = new Uint32Array(points);
  if (shapeUp?.[1]) for (let n = 0; n < floats.length; n += 6) [floats[n + 1], floats[n + 2]] = [-floats[n + 2], floats[n + 1]];
  const present = new Set([...labels.filter((_, n) => n % 4 === 0), ...words.filter((_, n) => n % 6 === 5)]);
  const listed = classes.map((one, label) => ({ ...one, isAbsent: !present.has(label) }));
  await view.open({
    count, fields, block: BLOCK, isShape: Boolean(shapeUp),
    cells: [points.byteLength / POINT_BYTES],
    ownClasses: fields.includes("truth") ? listed : [],
    load: (_, number) => points.slice(number * BLOCK * POINT_BYTES, (number + 1) * BLOCK * POINT_BYTES),
  });
  view.setLabels(labels);
  view.setClasses(listed);
}

element("scene").append(...scenes.map(({ name }) => make("option", { textContent: name })));
element("scene").hidden = scenes.length < 2;
element("scene").onchange = ({ target }) => openScene(scenes[target.selectedIndex]);
view.onClick = (event) => {
  const [point] = view.pointsAt(event), { predicted, own } = point ? view.describe(point) : {};
  element("picked").textContent = point ? (predicted?.name ?? "no label") + (own ? ` (truth: ${own.name})` : "") : "";
};
openScene(scenes[0]);
