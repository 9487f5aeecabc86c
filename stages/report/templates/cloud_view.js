// The 3D view and its controls, which the reports and the studio share. It needs renderer.js and camera.js.
// A scene's points lie in cells, and each cell's come in blocks and in a random order.
const element = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const swatch = (rgb) => {
  const made = make("i", { className: "swatch" });
  if (rgb) made.style.background = `rgb(${rgb.map(Math.round)})`;
  return made;
};
const counted = (number) => number.toLocaleString("en");
const POINT_BUDGET = 4e6, FRAME_SECONDS = 0.06, LOADS_AT_ONCE = 4;

class CloudView {
  // `modes` has each mode's title by its name. `onChange` is told when the view has been drawn.
  constructor(canvas, modes, onChange = () => {}) {
    Object.assign(this, { canvas, modes, onChange, renderer: new Renderer(canvas), camera: new Camera(canvas) });
    Object.assign(this, { cells: [], classes: [], hidden: new Set(), mode: "prediction", cut: Infinity, pointsInMotion: 5e5, loading: 0 });
    new ResizeObserver(() => (this.isFitted ? this.fit() : this.redraw())).observe(canvas);
    element("top-view").onclick = () => this.toggleTop();
    element("fit-view").onclick = () => this.fit();
    element("cut").oninput = ({ target }) => this.cutAt(target.value === target.max ? Infinity : this.heightAt(target.value / target.max));
    element("point-size").oninput = () => this.redraw(true);
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextlost", () => (element("shown").textContent = "The graphics card has dropped the view. Reload the page."));
    canvas.addEventListener("pointerdown", (event) => this.startDrag(event));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  // A scene has its `cells`' sizes, the size of a `block`, its `fields`, its `ownClasses`, and `load(cell, number)`.
  async open(scene) {
    for (const cell of this.cells) cell.blocks.forEach((block) => block.free());
    const cells = scene.cells.map((count, number) => ({ count, number, blocks: [] }));
    Object.assign(this, { scene, cells, bounds: null });
    this.setLabels(new Uint8Array(0));
    await Promise.all(cells.map((cell) => this.loadBlock(cell)));
    if (this.cells !== cells) return;
    cells.forEach(measureCell);
    this.bounds = [Math.min, Math.max].map((pick, side) => [0, 1, 2].map((a) => pick(...cells.map((cell) => cell.bounds[side][a]))));
    const heights = cells.flatMap((cell) => cell.heights).sort((a, b) => a - b), at = (share) => heights[Math.floor(share * (heights.length - 1))] ?? 0;
    this.heights = [at(0.01), Math.max(at(0.99), at(0.01) + 1e-3)];
    // A ceiling shows as many points at the top, and would hide the room.
    const [floor, top] = this.heights, under = floor + 0.82 * (top - floor);
    this.roomCut = !scene.isShape && top - floor < 12 && at(0.86) > under ? under : Infinity;
    this.cutAt(this.roomCut);
    this.camera.pitch = this.roomCut < Infinity ? 1.1 : 0.8;
    this.fit();
    this.show(this.offers(this.mode) ? this.mode : "prediction");
  }

  get natural() {
    return ["color", "intensity"].find((name) => this.scene.fields.includes(name)) ?? "height";
  }

  offers(mode) {
    const needs = { color: "color", intensity: "intensity", errors: "truth" }[mode];
    return mode === "own" ? this.scene.ownClasses.length > 0 : !needs || this.scene.fields.includes(needs);
  }

  show(mode) {
    this.mode = mode;
    element("modes").replaceChildren(...Object.entries(this.modes).filter(([name]) => this.offers(name)).map(([name, title]) =>
      make("button", { textContent: title, ariaPressed: name === mode, onclick: () => this.show(name) })));
    this.setClasses(this.classes);
  }

  setLabels(bytes) {
    this.labels = bytes;
    this.renderer.setLabels(bytes);
    this.redraw();
  }

  // Each class has a `name` and a `color`.
  setClasses(classes) {
    this.classes = classes;
    if (!this.scene) return;
    const palette = new Uint8Array(2 * 256 * 4), lists = [classes, this.scene.ownClasses], keys = ["", "own "];
    lists.forEach((list, row) => {
      for (let label = 0; label < 256; label++) {
        const { name, color } = list[label] ?? { name: "", color: [128, 128, 128] };
        palette.set([...color, this.hidden.has(keys[row] + name) ? 0 : 255], 4 * (256 * row + label));
      }
    });
    this.renderer.setPalette(palette);
    const row = Number(this.mode === "own"), fixed = ([title, rgb]) => make("span", {}, swatch(rgb), title);
    const steps = (...titles) => titles.map((title, n) => fixed([title, RAMP[n]]));
    const span = this.heights ? this.heights[1] - this.heights[0] : 0;
    const legend = {
      errors: () => [["right", RIGHT], ["wrong", WRONG], ["not labelled", UNSCORED]].map(fixed),
      uncertainty: () => steps("0", "0.33", "0.67", "1"),
      confidence: () => steps("1", "0.67", "0.33", "0"),
      height: () => steps(...[0, 1, 2, 3].map((n) => `${((n * span) / 3).toFixed(1)} m`)),
    }[this.mode] ?? (() => (row || !this.listsClassesElsewhere ? lists[row] : []).filter((one) => !one.isAbsent).map(({ name, color }) =>
      make("button", { title: "Hide or show", ariaPressed: this.hidden.has(keys[row] + name), onclick: () => this.toggle(keys[row] + name) }, swatch(color), name)));
    element("legend").replaceChildren(...legend());
    this.redraw();
  }

  toggle(name) {
    if (!this.hidden.delete(name)) this.hidden.add(name);
    this.setClasses(this.classes);
  }

  toggleTop() {
    element("top-view").ariaPressed = this.camera.isTop = !this.camera.isTop;
    this.isFitted ? this.fit() : this.redraw();
  }

  fit() {
    if (!this.bounds) return;
    this.camera.fit(this.bounds);
    this.isFitted = true;
    this.redraw();
  }

  heightAt(share) {
    return this.bounds[0][2] + share * (this.bounds[1][2] - this.bounds[0][2]);
  }

  cutAt(height) {
    const slider = element("cut");
    this.cut = height;
    slider.value = Math.min((height - this.heightAt(0)) / (this.heightAt(1) - this.heightAt(0) + 1e-9), 1) * slider.max;
    this.redraw(true);
  }

  // Each marker has an `xyz` and a `label`.
  setMarkers(markers) {
    const bytes = new ArrayBuffer(markers.length * POINT_BYTES), floats = new Float32Array(bytes), words = new Uint32Array(bytes);
    markers.forEach(({ xyz, label }, n) => (floats.set(xyz, 6 * n), (words[6 * n + 5] = label)));
    this.markers?.free();
    this.markers = this.renderer.upload(bytes);
    this.redraw();
  }

  // The points within some pixels of an event, nearest first.
  pointsAt({ offsetX, offsetY }, radius = 8) {
    const scale = this.canvas.width / this.canvas.clientWidth;
    return this.renderer.pick(...[offsetX, offsetY, radius].map((value) => Math.round(value * scale)));
  }

  describe({ block, at }) {
    const piece = block.words[6 * at + 4], own = this.scene.ownClasses[block.words[6 * at + 5]];
    return { xyz: [...block.floats.subarray(6 * at, 6 * at + 3)], piece, own, predicted: this.classes[this.labels[4 * piece]], confidence: this.labels[4 * piece + 1] / 255 };
  }

  startDrag(start) {
    if (!this.bounds || this.takesDrag?.(start)) return;
    const { canvas, camera } = this, [under] = this.pointsAt(start, 20);
    if (under) camera.focus(this.describe(under).xyz);
    let last = start, hasMoved = false;
    followPointer(canvas, start, (event) => {
      if (!(hasMoved ||= Math.hypot(event.x - start.x, event.y - start.y) > 4)) return;
      camera[start.button || start.shiftKey || camera.isTop ? "pan" : "orbit"](event.x - last.x, event.y - last.y);
      [last, this.isFitted] = [event, false];
      this.redraw(true);
    }, (event) => hasMoved || this.onClick?.(event));
  }

  wheel(event) {
    // In a page that scrolls, the wheel is the view's only once that has been clicked.
    if (!this.bounds || (!this.listsClassesElsewhere && document.activeElement !== this.canvas)) return;
    event.preventDefault();
    const [under] = this.isMoving ? [] : this.pointsAt(event, 20), pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (under) this.camera.focus(this.describe(under).xyz);
    this.camera.zoom(Math.exp(Math.min(Math.max(pixels, -400), 400) / 600), event.offsetX, event.offsetY);
    this.isFitted = false;
    this.redraw(true);
  }

  // In motion only as many points are drawn as keep it fluid. The rest follow when it ends.
  redraw(isMoving = false) {
    if (isMoving) {
      clearTimeout(this.settling);
      this.isMoving = true;
      this.settling = setTimeout(() => ((this.isMoving = false), this.redraw()), 150);
    }
    this.canvas.ariaBusy = true;
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.bounds) this.draw();
    });
  }

  draw() {
    const { canvas, camera, cells } = this, ratio = Math.min(devicePixelRatio, 2);
    for (const [side, shown] of [["width", canvas.clientWidth], ["height", canvas.clientHeight]])
      if (canvas[side] !== Math.round(shown * ratio)) canvas[side] = Math.round(shown * ratio);
    this.shareBudget();
    const loaded = (cell) => Math.min(cell.wanted, cell.blocks.length * this.scene.block), sum = (count) => cells.reduce((all, cell) => all + count(cell), 0);
    const share = this.isMoving || this.loading ? Math.min(this.pointsInMotion / sum(loaded), 1) : 1;
    const uniforms = camera.uniforms(Math.hypot(...plus(this.bounds[1], this.bounds[0], -1)) + Math.hypot(...plus(camera.target, this.bounds[0], -1)));
    const scale = 1.8 * 2 ** element("point-size").value, batches = [];
    for (const cell of cells) {
      const count = Math.ceil(share * loaded(cell)), size = (scale * Math.sqrt(cell.area / count)) / uniforms.pixel;
      cell.blocks.forEach((block, n) => {
        if (n * this.scene.block < count) batches.push({ block, count: Math.min(count - n * this.scene.block, block.count), own: { size } });
      });
    }
    const mode = this.isPeeking ? this.natural : this.mode, markerSize = (this.markers?.count > 400 ? 6 : 11) * ratio;
    if (this.markers?.count && mode !== "own") batches.push({ block: this.markers, count: this.markers.count, own: { mode: MODE.marker, largest: markerSize } });
    const started = performance.now();
    this.renderer.draw(batches, { ...uniforms, mode: MODE[mode], natural: MODE[this.natural], heights: this.heights, cut: Math.min(this.cut, 1e30), largest: 12 * scale * ratio, reach: Math.round(1.6 * ratio) });
    this.renderer.pick(0, 0, 0); // This waits for the frame, so that it can be timed.
    const seconds = (performance.now() - started) / 1000;
    this.pointsInMotion = Math.max((share * sum(loaded) * FRAME_SECONDS) / Math.max(seconds, 0.005), 5e4);
    if (!this.isMoving) this.loadMore();
    element("shown").textContent = `${counted(sum(loaded))} of ${counted(this.scene.count)} points`;
    canvas.ariaBusy = Boolean(this.isMoving || this.loading);
    this.onChange();
  }

  // Gives each cell a number of points in proportion to its area on the screen, as far as it has them.
  shareBudget() {
    const { clientWidth, clientHeight } = this.canvas;
    for (const cell of this.cells) {
      const [low, high] = cell.bounds, radius = Math.hypot(...plus(high, low, -1)) / 2 + 1e-6;
      const { x, y, pixel } = this.camera.project(plus(low, plus(high, low, -1), 0.5)), metres = (pixel * FOCAL * clientHeight) / 2;
      const isAround = !this.camera.isTop && Math.abs(metres) < radius, size = isAround ? clientWidth : radius / pixel;
      const isSeen = isAround || (pixel > 0 && Math.abs(x - clientWidth / 2) < clientWidth / 2 + 1.2 * size && Math.abs(y - clientHeight / 2) < clientHeight / 2 + 1.2 * size);
      cell.weight = isSeen ? size ** 2 : 1e-9;
    }
    let left = POINT_BUDGET;
    [...this.cells].sort((a, b) => a.count / a.weight - b.count / b.weight).forEach((cell, n, all) => {
      const weights = all.slice(n).reduce((sum, other) => sum + other.weight, 0);
      left -= cell.wanted = Math.min(cell.count, Math.max(Math.round((left * cell.weight) / weights), 2000));
    });
  }

  loadMore() {
    const needed = (cell) => Math.ceil(cell.wanted / this.scene.block);
    for (const cell of this.cells) cell.blocks.splice(needed(cell) + 1).forEach((block) => block.free());
    const short = this.cells.filter((cell) => !cell.isLoading && cell.blocks.length < needed(cell)).sort((a, b) => a.blocks.length - b.blocks.length);
    for (const cell of short.slice(0, Math.max(LOADS_AT_ONCE - this.loading, 0)))
      this.loadBlock(cell).then(() => (this.bounds && this.loadMore(), this.loading || this.redraw()), () => {});
  }

  async loadBlock(cell, number = cell.blocks.length) {
    const scene = this.scene;
    cell.isLoading = true;
    this.loading++;
    try {
      const bytes = await scene.load(cell.number, number);
      if (!this.cells.includes(cell) || number > cell.blocks.length) return;
      cell.blocks[number]?.free();
      cell.blocks[number] = { ...this.renderer.upload(bytes), cell: cell.number, first: number * scene.block };
    } finally {
      cell.isLoading = false;
      this.loading--;
    }
  }

  // Loads the points again, once their pieces have changed.
  async reload() {
    await Promise.all(this.cells.flatMap((cell) => cell.blocks.map((_, number) => this.loadBlock(cell, number))));
    this.redraw();
  }
}

// From a cell's first points: its box without strays, some heights, and the area of its surfaces.
function measureCell(cell) {
  const { floats, count } = cell.blocks[0], some = Math.min(count, 8000);
  const axes = [0, 1, 2].map((a) => Float32Array.from({ length: some }, (_, n) => floats[6 * n + a]).sort());
  cell.bounds = [0.001, 0.999].map((share) => axes.map((values) => values[Math.round(share * (some - 1))] ?? 0));
  cell.heights = [...axes[2].filter((_, n) => n % 20 === 0)];
  const side = (Math.hypot(...plus(cell.bounds[1], cell.bounds[0], -1)) * 2) / Math.sqrt(some) || 1, cubes = new Set();
  for (let n = 0; n < some; n++) cubes.add([0, 1, 2].reduce((key, a) => key * 4096 + Math.floor((floats[6 * n + a] - cell.bounds[0][a]) / side), 0));
  cell.area = cubes.size * side ** 2;
}

function followPointer(canvas, start, onMove, onEnd) {
  const stop = new AbortController(), options = { signal: stop.signal };
  canvas.setPointerCapture(start.pointerId);
  canvas.addEventListener("pointermove", onMove, options);
  canvas.addEventListener("pointerup", (event) => (stop.abort(), onEnd(event)), options);
  canvas.addEventListener("pointercancel", () => stop.abort(), options);
}
