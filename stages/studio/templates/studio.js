// The studio's page. The server holds the work, so that a reload loses nothing, and this only shows it.
const { scenes, block, clicksFile } = JSON.parse(element("studio-data").textContent);
const STROKE_CLICKS = 400;
const view = new CloudView(element("cloud"), {
  color: "Colour", height: "Height", intensity: "Intensity", own: "File's classes", prediction: "Prediction", confidence: "Confidence", uncertainty: "Uncertainty",
}, placeSuggestion);
view.listsClassesElsewhere = true;

let state = { classes: [], files: [] }, scene = 0, marks = [], counts = [];
let chosen = sessionStorage.getItem("class"), suggestion = null, isBrushing = false, problem = "";
// The classes in the order of their keys, which no click changes, and those that have only been typed so far.
let [order, typed] = JSON.parse(sessionStorage.getItem("names") ?? "[[], []]");
// What the points, the markers and the labels in the view belong to.
const shown = { scene: null, points: null, marks: null, labels: null };
const folded = (name) => name?.normalize().toUpperCase().toLowerCase();
const same = (a, b) => folded(a) === folded(b);

// The server's classes have a `label`, and the typed ones none.
function allClasses() {
  const known = new Map(state.classes.map((one, label) => [folded(one.name), { ...one, label }]));
  for (const name of typed) if (!known.has(folded(name))) known.set(folded(name), { name, clicks: 0 });
  order = [...new Set([...order, ...known.keys()])];
  return order.filter((key) => known.has(key)).map((key) => known.get(key));
}

async function ask(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const answer = await fetch(path + location.search, options).catch(() => {
    throw new Error("The studio has stopped, and its terminal may say why. Your clicks are kept.");
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

// Requests for the state go one at a time, so that they act and answer in order.
let queue = Promise.resolve(), edits = 0, isLost = false;
function send(action, body) {
  if (action) showState();
  return (queue = queue.then(async () => {
    try {
      state = await (await (action ? ask(action, body) : ask("state"))).json();
      if (action || isLost) [problem, isLost] = ["", false];
    } catch (error) {
      [problem, isLost] = [error.message, !action];
    }
    showState();
    catchUp();
  }));
}

// Brings the view up to the state. Clicks that come meanwhile are labelled together.
let isCatchingUp = false;
const isCurrent = () => shown.scene === scene && shown.marks === state.revision && (!state.isReady || shown.labels === `${state.generation} ${state.revision}`);
async function catchUp() {
  if (isCatchingUp || isLost || state.revision === undefined) return;
  isCatchingUp = true;
  try {
    while (!isCurrent()) {
      const number = scene, { revision, generation, classes } = state;
      if (shown.scene !== number) {
        const load = async (cell, n) => (await ask(`points/${number}/${cell}/${n}`)).arrayBuffer();
        view.setMarkers([]);
        await view.open({ ...scenes[number], block, load, count: scenes[number].cells.reduce((a, b) => a + b) });
        Object.assign(shown, { scene: number, points: generation, marks: null, labels: null });
        if (suggestion) lookAtSuggestion();
      } else if (shown.marks !== revision) {
        marks = await (await ask(`clicks/${number}`)).json();
        // Labels are places among the classes, so the old ones mean nothing once one has gone.
        if (view.classes.some((one, label) => !same(one.name, classes[label]?.name))) view.setLabels(new Uint8Array(0));
        view.setClasses(classes);
        view.setMarkers(marks);
        shown.marks = revision;
      } else if (shown.points !== generation) {
        view.setLabels(new Uint8Array(0));
        await view.reload();
        shown.points = generation;
      } else {
        const answer = await ask(`labels/${number}`), facts = JSON.parse(answer.headers.get("X-Labels"));
        const labels = new Uint8Array(await answer.arrayBuffer());
        if (facts.revision !== revision || facts.generation !== generation) {
          await send();
          continue;
        }
        view.setLabels(labels);
        [counts, shown.labels] = [facts.counts, `${generation} ${revision}`];
      }
    }
  } catch (error) {
    if (state.isReady && !edits) problem = error.message;
  }
  isCatchingUp = false;
  showState();
}

function advice() {
  const clicked = state.classes.filter((one) => one.clicks).length, hasModel = state.classes.some((one) => !one.isOwn);
  if (state.job) return `${state.job.title}…${state.job.done === null ? "" : ` ${Math.round(100 * state.job.done)}%`}`;
  if (suggestion) return "What is in the yellow ring? Press its number, or choose its class. S passes, and Esc stops.";
  if (!isCurrent()) return "Labelling…";
  const missed = state.classes.find((one, label) => one.isGuessed && !one.clicks && counts[label] === 0);
  if (missed) return `The guess has found no ${missed.name}. If there is one, click on it.`;
  if (!allClasses().length) return "Type a class on the left, such as floor or ground.";
  if (!chosen) return "Choose or type a class, and click on it in the scan.";
  if (!clicked && !state.classes.some((one) => one.isGuessed)) return `Click on ${chosen} in the scan.`;
  return clicked === 2 && !hasModel && marks.length < 4 ? "From two classes on, every point gets one. Add the others, or a class for the rest." : "";
}

let listed = "";
function showState() {
  const classes = allClasses(), own = classes.find((one) => same(one.name, chosen)), total = scenes[scene].cells.reduce((a, b) => a + b);
  const share = (points) => (points / total < 0.001 && points ? "<0.1%" : `${((100 * points) / total).toFixed(points / total < 0.1 ? 1 : 0)}%`);
  if (!own) chosen = state.revision === undefined ? chosen : null;
  // Rebuilt only when it changes, or a poll would take a button from under the mouse.
  const key = JSON.stringify([classes, counts, chosen, [...view.hidden], state.files, state.isSaved]);
  if (key !== listed) {
    listed = key;
    element("classes").replaceChildren(...classes.map(({ name, label, color, clicks, isGuessed }, n) => {
      const facts = [isGuessed && "guessed", clicks && `${counted(clicks)} ●`, label in counts && share(counts[label])].filter(Boolean).join(" · ");
      const parts = [make("kbd", {}, n < 9 ? String(n + 1) : ""), swatch(color), make("b", {}, name), make("small", { title: "Its clicks, and its share of the points" }, facts)];
      return make("div", {},
        make("button", { role: "radio", ariaChecked: same(name, chosen), onclick: () => choose(name) }, ...parts),
        make("input", { type: "checkbox", checked: !view.hidden.has(name), ariaLabel: `Show ${name}`, title: "Show", onchange: () => hide(name) }));
    }));
    element("files").className = state.isSaved ? "" : "stale";
    element("files").replaceChildren(...state.files.map((path, n) => make("a", { href: `files/${n}${location.search}`, download: "", title: path }, path.split(/[\\/]/).at(-1))));
    if (state.files.length && !state.isSaved) element("files").append(make("p", { className: "note" }, "These lack your latest changes."));
  }
  const message = problem || state.problem;
  Object.assign(element("banner"), { textContent: message || advice(), className: message ? "problem" : "" });
  element("banner").hidden = !element("banner").textContent;
  const isOn = { undo: state.canUndo, redo: state.canRedo, suggest: state.isReady, save: state.classes.length && !state.job, train: state.classes.length > 1 && !state.job,
    guess: own && !own.isSeen && !own.isGuessed && !state.isTraining, rename: own?.isOwn && !own.isGuessed && !state.isTraining,
    forget: own && (own.clicks || own.isGuessed || !own.color) };
  for (const [id, on] of Object.entries(isOn)) element(id).disabled = !on;
  element("train").hidden = !state.canTrain;
  document.body.ariaBusy = Boolean(state.job || edits || !isCurrent());
  sessionStorage.setItem("names", JSON.stringify([order, typed]));
  chosen ? sessionStorage.setItem("class", chosen) : sessionStorage.removeItem("class");
}

async function edit(action, more) {
  edits++;
  await send(action, { scene, ...more });
  edits--;
  showState();
}

function choose(name) {
  chosen = name;
  if (suggestion?.scene === scene) {
    edit("click", { name, rows: [suggestion.row] });
    suggest();
  }
  showState();
}

function hide(name) {
  view.toggle(name);
  showState();
}

function click(points) {
  if (!points.length) return;
  if (!chosen) {
    problem = "Choose or type a class first.";
    element("class-name").focus();
    return showState();
  }
  stopSuggesting(false);
  if (!["prediction", "confidence", "uncertainty"].includes(view.mode) && !marks.length) view.show("prediction");
  edit("click", { name: chosen, points: points.map(({ block, at }) => [block.cell, block.first + at]) });
}

view.onClick = (event) => {
  if (event.button === 0) {
    // Of the points at the pointer the nearest wins, so that a click does not slip through a gap.
    const points = view.pointsAt(event), depth = (point) => dot(view.describe(point).xyz, view.camera.axes[2]);
    const front = Math.min(...points.filter(({ away }) => away <= points[0].away + 3).map(depth));
    const slack = points.length && 12 * view.camera.project(view.describe(points[0]).xyz).pixel;
    return click(points.filter((point) => depth(point) < front + slack).slice(0, 1));
  }
  const reach = isBrushing ? element("brush-size").valueAsNumber : 12;
  const near = marks.filter(({ xyz, label }) => xyz[2] <= view.cut && !view.hidden.has(state.classes[label]?.name)).map((mark) => {
    const { x, y, pixel } = view.camera.project(mark.xyz);
    return { row: mark.row, away: pixel > 0 ? Math.hypot(x - event.offsetX, y - event.offsetY) : Infinity };
  }).filter(({ away }) => away < reach).sort((a, b) => a.away - b.away);
  if (event.button === 2 && near.length) edit("erase", { rows: near.slice(0, isBrushing ? undefined : 1).map(({ row }) => row) });
};

// A stroke is one click on each piece under the brush, and one step to undo.
view.takesDrag = (start) => {
  if (!isBrushing || start.button || start.altKey || start.shiftKey) return false;
  const radius = element("brush-size").valueAsNumber, stroke = new Map(), label = state.classes.findIndex((one) => same(one.name, chosen));
  let last = start;
  const dab = (place) => {
    const points = view.pointsAt(place, radius), centre = points[0] && view.describe(points[0]).xyz;
    const reach = centre && 1.3 * radius * view.camera.project(centre).pixel, step = Math.ceil(points.length / 600);
    for (let n = 0; n < points.length; n += step) {
      const { xyz, piece } = view.describe(points[n]), key = piece || xyz.map((value) => Math.floor((3 * value) / reach)).join();
      // What shows through the gaps lies further away, and is not brushed.
      if (!stroke.has(key) && Math.hypot(...plus(xyz, centre, -1)) < reach) stroke.set(key, { ...points[n], xyz, label: label < 0 ? NONE : label });
    }
  };
  const paint = (event) => {
    const steps = Math.ceil(Math.hypot(event.offsetX - last.offsetX, event.offsetY - last.offsetY) / radius) || 1;
    const between = (key, n) => last[key] + ((event[key] - last[key]) * n) / steps;
    for (let n = 1; n <= steps; n++) dab({ offsetX: between("offsetX", n), offsetY: between("offsetY", n) });
    last = { offsetX: event.offsetX, offsetY: event.offsetY };
    view.setMarkers([...marks, ...stroke.values()]);
  };
  paint(start);
  followPointer(view.canvas, start, paint, () => {
    const all = [...stroke.values()], step = Math.max(all.length / STROKE_CLICKS, 1);
    view.setMarkers(marks);
    click(all.filter((_, n) => Math.floor(n / step) !== Math.floor((n - 1) / step)));
  });
  return true;
};

view.canvas.addEventListener("pointermove", (event) => {
  const size = `${2 * element("brush-size").valueAsNumber}px`;
  element("brush-ring").hidden = !isBrushing;
  Object.assign(element("brush-ring").style, { left: `${event.offsetX}px`, top: `${event.offsetY}px`, width: size, height: size });
  if (event.buttons || view.isMoving) return;
  const [point] = view.pointsAt(event, 4), { predicted, confidence, own } = point ? view.describe(point) : {};
  element("picked").textContent = [predicted && `${predicted.name} ${Math.round(100 * confidence)}%`, own && `in the file: ${own.name}`].filter(Boolean).join(" · ");
});
view.canvas.addEventListener("pointerleave", () => (element("brush-ring").hidden = true));

async function suggest() {
  const { target, distance, yaw, pitch } = view.camera, before = suggestion?.before ?? { scene, cut: view.cut, camera: { target, distance, yaw, pitch } };
  stopSuggesting(false);
  edits++;
  showState();
  try {
    await queue;
    suggestion = { ...(await (await ask("suggest", {})).json()), before };
    if (suggestion.scene === shown.scene) lookAtSuggestion();
    else openScene(suggestion.scene);
  } catch (error) {
    problem = error.message;
  }
  edits--;
  showState();
}

function lookAtSuggestion() {
  const { camera } = view, { xyz } = suggestion, cell = view.cells[0], spacing = Math.sqrt(cell.area / cell.count);
  const middle = plus(view.bounds[0], plus(view.bounds[1], view.bounds[0], -1), 0.5), width = Math.hypot(...plus(view.bounds[1], view.bounds[0], -1));
  // From the scene's middle, with what hangs over it cut away, a wall seldom hides it. A ceiling is seen from below.
  const isOverhead = xyz[2] > view.roomCut, furthest = isOverhead ? 0.9 * (xyz[2] - view.heights[0]) : width;
  const yaw = Math.atan2(middle[0] - xyz[0], xyz[1] - middle[1]), distance = Math.min(Math.max(150 * spacing, 4), furthest);
  Object.assign(camera, { target: xyz, pitch: isOverhead ? -1.1 : 0.75, yaw, distance });
  view.isFitted = false;
  view.cutAt(isOverhead && !camera.isTop ? Infinity : Math.min(Math.max(view.roomCut, xyz[2] + distance / 100), xyz[2] + distance / 5));
  peek(view.natural === "color");
}

function placeSuggestion() {
  const place = suggestion?.scene === shown.scene && view.camera.project(suggestion.xyz);
  element("suggestion").hidden = !(place?.pixel > 0);
  if (place) Object.assign(element("suggestion").style, { left: `${place.x}px`, top: `${place.y}px` });
}

function stopSuggesting(goesBack = true) {
  if (suggestion && goesBack) {
    const { before } = suggestion;
    before.scene === scene ? Object.assign(view.camera, before.camera) : view.fit();
    view.cutAt(before.scene === scene ? before.cut : view.roomCut);
  }
  peek(false);
  element("suggestion").hidden = true;
  suggestion = null;
  showState();
}

function openScene(number) {
  [scene, counts, element("scene").selectedIndex] = [number, [], number];
  sessionStorage.setItem("scene", number);
  catchUp();
  showState();
}

function takeTyped() {
  const name = element("class-name").value.trim();
  element("class-name").value = "";
  view.canvas.focus();
  return name;
}

element("adding").onsubmit = (event) => {
  event.preventDefault();
  const name = takeTyped(), known = allClasses().find((one) => same(one.name, name));
  if (name && !known) typed.push(name);
  problem = "";
  if (name) choose(known?.name ?? name);
};
element("rename").onclick = async () => {
  const name = chosen, next = takeTyped();
  if (!next) return (problem = `Type the new name for ${name}, and press Rename.`), showState(), element("class-name").focus();
  typed = typed.filter((one) => !same(one, name));
  order.splice(order.indexOf(folded(name)), 0, ...(order.includes(folded(next)) ? [] : [folded(next)]));
  await edit("rename", { name, new: next });
  chosen = problem ? name : next;
  showState();
};
element("forget").onclick = () => {
  typed = typed.filter((name) => !same(name, chosen));
  edit("forget", { name: chosen });
};
element("guess").onclick = () => edit("guess", { name: chosen });
element("brush").onclick = () => (element("brush-ring").hidden = true, element("brush").ariaPressed = isBrushing = !isBrushing);
element("suggest").onclick = suggest;
element("undo").onclick = () => edit("undo");
element("redo").onclick = () => edit("redo");
element("train").onclick = () => edit("train");
element("save").onclick = () => edit("save", { objects: element("objects").checked });
element("scene").append(...scenes.map(({ name }) => make("option", { textContent: name })));
element("scene").onchange = ({ target }) => (stopSuggesting(), openScene(target.selectedIndex), view.canvas.focus());
element("scene").hidden = scenes.length < 2;
element("clicks-file").textContent = clicksFile;

function step(by) {
  const classes = allClasses(), at = classes.findIndex((one) => same(one.name, chosen));
  chosen = classes.at((at + by) % classes.length)?.name;
  showState();
}

function peek(isPeeking) {
  if (view.isPeeking !== isPeeking) Object.assign(view, { isPeeking }).redraw();
}

const press = (id) => () => element(id).click();
const KEYS = {
  "ctrl z": press("undo"), "ctrl shift z": press("redo"), "ctrl y": press("redo"), "ctrl s": press("save"),
  b: press("brush"), s: press("suggest"), t: press("top-view"), f: press("fit-view"), escape: stopSuggesting,
  "[": () => element("brush-size").stepDown(4), "]": () => element("brush-size").stepUp(4),
  arrowup: () => step(-1), arrowdown: () => step(1), " ": () => peek(!suggestion || view.natural !== "color"),
  n: () => element("class-name").focus(), h: () => chosen && hide(chosen),
  c: () => (document.querySelector("#modes [aria-pressed=true] + button") ?? element("modes").firstChild).click(),
};
addEventListener("keydown", (event) => {
  if (event.target.matches("[type=text], select")) return event.key === "Escape" && view.canvas.focus();
  const isCommand = event.ctrlKey || event.metaKey, key = (isCommand ? (event.shiftKey ? "ctrl shift " : "ctrl ") : "") + event.key.toLowerCase();
  const numbered = /^[1-9]$/.test(key) && allClasses()[key - 1], act = numbered ? () => choose(numbered.name) : KEYS[key];
  const isTheControls = event.target.matches(key === " " ? "button, input, summary" : key.startsWith("arrow") ? "[type=range]" : "none");
  if (!act || isTheControls) return;
  event.preventDefault();
  act();
});
addEventListener("keyup", (event) => event.key === " " && peek(Boolean(suggestion) && view.natural === "color"));
// After the mouse has pressed a button, the keys are the view's again.
addEventListener("click", (event) => event.detail && document.activeElement.matches("button, [type=checkbox], [type=range]") && view.canvas.focus());
addEventListener("blur", () => peek(false));

openScene(Math.min(Number(sessionStorage.getItem("scene")), scenes.length - 1));
(async function poll() {
  await send();
  setTimeout(poll, state.job ? 250 : 1000);
})();
