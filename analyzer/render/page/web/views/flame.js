// Kernel time by stack. Callers are above what they call, and each box zooms to itself.

const FLAME_SMALLEST_SHARE = 0.002;
const FLAME_ROW_PIXELS = 24;

/**
 * @typedef {object} FlameNode
 * @property {string} label
 * @property {"users" | "library" | "operation" | "kernel"} kind
 * @property {number} ns
 * @property {number} count
 * @property {FlameNode | null} parent
 * @property {Map<string, FlameNode>} children
 */

/** @typedef {[label: string, kind: FlameNode["kind"]]} FlameStep */

/**
 * @param {FlameLeaf} leaf
 * @param {boolean} usersOnly
 * @returns {FlameStep[]} outermost first
 */
function flamePath([innermost, isPython, operation, kernel], usersOnly) {
  const stack = (isPython ? stackFrames(innermost) : nativeFrames(innermost)).reverse();
  const own = stack.filter((frame) => frame.isUsers);
  /** @type {FlameStep[]} */
  const path = (usersOnly && own.length ? own : stack).map((frame) => [
    isPython ? `${frame.name}  ${baseName(frame.file)}:${frame.position}`
      : frame.name || baseName(frame.file),
    frame.isUsers ? "users" : "library",
  ]);
  if (operation >= 0) path.push([textAt(operation), "operation"]);
  return [...path, [textAt(kernel), "kernel"]];
}

/**
 * @param {FlameStep} step
 * @param {FlameNode | null} parent
 * @returns {FlameNode}
 */
function flameNode([label, kind], parent) {
  return { label, kind, parent, ns: 0, count: 0, children: new Map() };
}

/** @param {boolean} usersOnly */
function flameTree(usersOnly) {
  const root = flameNode(["All kernels", "library"], null);
  /** @type {(path: FlameStep[], ns: number, count: number) => void} */
  const add = (path, ns, count) => {
    let node = root;
    for (const step of path) {
      const child = node.children.get(step[0]) || flameNode(step, node);
      node.children.set(step[0], child);
      node = child;
    }
    for (let at = /** @type {FlameNode | null} */ (node); at; at = at.parent) {
      at.ns += ns;
      at.count += count;
    }
  };
  const { leaves, rest_ns, rest_count } = DATA.flame;
  for (const leaf of leaves) add(flamePath(leaf, usersOnly), leaf[4], leaf[5]);
  if (rest_count) add([["(small stacks, summed)", "library"]], rest_ns, rest_count);
  return root;
}

class FlameGraph {
  constructor() {
    this.root = flameTree(false);
    this.zoomed = this.root;
    /** @type {((label: string) => boolean) | null} */
    this.matches = null;
    this.element = h("div", { class: "flame" });
    this.readout = h("p", { class: "readout", role: "status" });
    this.found = h("span", { class: "quiet matched", role: "status" });
    this.draw();
  }

  /** @param {FlameNode} node */
  weight(node) {
    return this.root.ns ? node.ns : node.count;
  }

  /** @param {FlameNode} node */
  describe(node) {
    const time = this.root.ns ? `${formatDuration(node.ns)} in ` : "";
    const share = formatShare(this.weight(node) / this.weight(this.root));
    return `${node.label}: ${share}, ${time}${counted(node.count, "launch", "launches")}`;
  }

  /**
   * @param {FlameNode} node
   * @returns {number} the weight under boxes that match the search
   */
  matched(node) {
    if (this.matches && this.matches(node.label)) return this.weight(node);
    return [...node.children.values()].reduce((sum, child) => sum + this.matched(child), 0);
  }

  /**
   * @param {FlameNode} node
   * @param {number} depth
   * @param {number} left
   * @param {number} width
   */
  box(node, depth, left, width) {
    const zoom = () => {
      this.zoomed = node;
      this.draw();
      elementIn(this.element, "[aria-current]").focus({ preventScroll: true });
    };
    const share = h("span", {}, formatShare(this.weight(node) / this.weight(this.root)));
    const box = button(h("div", {}, node.label, share), zoom, {
      class: node.kind + (!this.matches ? "" : this.matches(node.label) ? " match" : " faded"),
      style: `top: ${depth * FLAME_ROW_PIXELS}px; left: ${100 * left}%; width: ${100 * width}%`,
      title: this.describe(node),
    });
    if (node === this.zoomed) box.setAttribute("aria-current", "true");
    for (const event of ["pointerenter", "focus"])
      box.addEventListener(event, () => (this.readout.textContent = box.title));
    return box;
  }

  draw() {
    /** @type {FlameNode[]} */
    const callers = [];
    for (let node = this.zoomed.parent; node; node = node.parent) callers.unshift(node);
    const boxes = callers.map((node, depth) => this.box(node, depth, 0, 1));
    const whole = this.weight(this.zoomed);
    let rows = 0;
    /** @type {(node: FlameNode, depth: number, left: number) => void} */
    const place = (node, depth, left) => {
      boxes.push(this.box(node, depth, left, this.weight(node) / whole));
      rows = Math.max(rows, depth + 1);
      const children = [...node.children.values()].sort((a, b) => this.weight(b) - this.weight(a));
      for (const child of children) {
        if (this.weight(child) < FLAME_SMALLEST_SHARE * whole) break;
        place(child, depth + 1, left);
        left += this.weight(child) / whole;
      }
    };
    place(this.zoomed, callers.length, 0);
    this.element.style.height = `${rows * FLAME_ROW_PIXELS}px`;
    this.element.replaceChildren(...boxes);
    this.readout.textContent = this.describe(this.zoomed);
    this.found.textContent = this.matches &&
      `Matches hold ${formatShare(this.matched(this.root) / this.weight(this.root))}`;
  }
}

function flameView() {
  const graph = new FlameGraph();
  const search = searchBox("Search frames and kernels", (matches, isEmpty) => {
    graph.matches = isEmpty ? null : matches;
    graph.draw();
  });
  const usersOnly = h("input", { type: "checkbox" });
  usersOnly.addEventListener("change", () => {
    graph.zoomed = graph.root = flameTree(usersOnly.checked);
    graph.draw();
  });
  graph.element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") elementIn(graph.element, "button").click();
  });
  const gpu = /** @type {GpuReport} */ (DATA.report.gpu);
  const measure = !graph.root.ns ? "the number of launches, since no kernel was timed"
    : gpu.estimated ? "kernel time, estimated from samples" : "kernel time";
  return [
    h("div", { class: "toolbar" }, search,
      DATA.flame.leaves.some(([, isPython]) => isPython) &&
        h("label", {}, usersOnly, "Hide frames of installed packages"),
      graph.found,
      h("p", { class: "legend" }, swatch("flame-users", "your code"),
        swatch("flame-library", "libraries"), swatch("flame-operation", "operations"),
        swatch("flame-kernel", "kernels"))),
    h("div", { class: "card" }, graph.readout, graph.element),
    h("p", { class: "quiet" }, `Width is ${measure}. Click a box to zoom; Esc zooms out.`),
  ];
}
