// The wheel, drags, pinches and keys on the waterfall.
import { clamp } from "./viewport.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PANS = { a: [-0.2, 0], d: [0.2, 0], w: [0, 0.2], s: [0, -0.2] };
const ZOOMS = { "+": [0.5, 1], "=": [0.5, 1], "-": [2, 1], "]": [1, 0.5], "[": [1, 2] };
/** A press that moves further is a drag. */
const CLICK_PIXELS = 5;
const REACH_PIXELS = { mouse: 8, touch: 18 };
/** Fingers that are closer than this along an axis say nothing of it. */
const PINCH_PIXELS = 40;
/** By `deltaMode`. */
const WHEEL_PIXELS = [1, 33, 400];
const WHEEL_PIXELS_PER_OCTAVE = 200;

export class Gestures {
  /** In the canvas's pixels, as is the `box` of the plot. */
  cursor;
  box = { left: 0, right: 1, top: 0, bottom: 1 };
  #viewport;
  #pick;
  /** Where each pointer that is down was last. */
  #pointers = new Map();
  #isDrag = false;

  /** `pick(point, reachPixels)` is called for a click, and `changed()` after anything. */
  constructor(canvas, viewport, pick, changed) {
    this.#viewport = viewport;
    this.#pick = pick;
    const on = (name, handle) => {
      const listener = (event) => {
        const { left, top } = canvas.getBoundingClientRect();
        handle(event, { x: event.clientX - left, y: event.clientY - top });
        changed();
      };
      canvas.addEventListener(name, listener, { passive: false });
    };
    on("pointerdown", (event, point) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, point);
      this.#isDrag = this.#pointers.size > 1;
    });
    on("pointermove", (event, point) => this.#move(event.pointerId, point));
    on("pointerup", (event, point) => {
      if (!this.#pointers.delete(event.pointerId) || this.#isDrag) return;
      pick(point, REACH_PIXELS[event.pointerType] ?? REACH_PIXELS.mouse);
    });
    on("pointercancel", (event) => this.#pointers.delete(event.pointerId));
    for (const name of ["pointerleave", "blur"]) on(name, () => (this.cursor = undefined));
    on("wheel", (event, point) => this.#turnWheel(event, point));
    on("keydown", (event) => this.#press(event));
  }

  #share({ x, y }) {
    const { left, right, top, bottom } = this.box;
    return [(x - left) / (right - left), (bottom - y) / (bottom - top)];
  }

  #zoom(timeFactor, frequencyFactor, point) {
    const [across, up] = this.#share(point).map((share) => clamp(share, 0, 1));
    this.#viewport.zoomTime(timeFactor, across);
    this.#viewport.zoomFrequency(frequencyFactor, up);
  }

  #pan(across, up) {
    this.#viewport.panTime(across);
    this.#viewport.panFrequency(up);
  }

  #move(id, point) {
    this.cursor = point;
    const from = this.#pointers.get(id);
    if (!from) return;
    this.#isDrag ||= Math.hypot(point.x - from.x, point.y - from.y) > CLICK_PIXELS;
    if (!this.#isDrag) return;
    this.#pointers.set(id, point);
    const [, other] = [...this.#pointers].find(([each]) => each !== id) ?? [];
    const [before, after] = [from, point].map((each) => this.#share(each));
    const panned = ["x", "y"].map((axis, i) => {
      if (!other) return [1, before[i] - after[i]];
      // The other finger has not moved, so the zoom is about it.
      const [was, is] = [from, point].map((each) => Math.abs(each[axis] - other[axis]));
      return Math.min(was, is) < PINCH_PIXELS ? [1, (before[i] - after[i]) / 2] : [was / is, 0];
    });
    this.#zoom(panned[0][0], panned[1][0], other ?? point);
    this.#pan(panned[0][1], panned[1][1]);
  }

  /** A touchpad's pinch comes as the wheel with Ctrl, and Shift may turn the wheel sideways. */
  #turnWheel(event, point) {
    event.preventDefault();
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * WHEEL_PIXELS[event.deltaMode]);
    if (Math.abs(dx) > Math.abs(dy) && !event.shiftKey) return this.#pan(dx / (this.box.right - this.box.left), 0);
    const factor = 2 ** clamp(((event.ctrlKey ? 4 : 1) * (dy || dx)) / WHEEL_PIXELS_PER_OCTAVE, -1, 1);
    const isFrequency = event.shiftKey || point.x < this.box.left || point.x > this.box.right;
    this.#zoom(isFrequency ? 1 : factor, isFrequency || event.ctrlKey ? factor : 1, point);
  }

  #press(event) {
    const { key } = event;
    if (event.metaKey || (event.ctrlKey && !event.altKey)) return;
    const { left, right, top, bottom } = this.box;
    const point = this.cursor ?? { x: (left + right) / 2, y: (top + bottom) / 2 };
    if (key in ARROWS) {
      const [dx, dy] = ARROWS[key].map((sign) => sign * (event.shiftKey ? 1 : 10));
      this.cursor = { x: clamp(point.x + dx, left, right), y: clamp(point.y + dy, top, bottom) };
    } else if (key in PANS) {
      this.#pan(...PANS[key]);
    } else if (key in ZOOMS) {
      this.#zoom(...ZOOMS[key], this.cursor || this.#viewport.isHeld ? point : { ...point, x: right });
    } else if (key === "Enter") {
      this.#pick(point, REACH_PIXELS.touch);
    } else if (key === "0" || key === "Home") {
      this.#viewport.goLive();
    } else {
      return;
    }
    event.preventDefault();
  }
}
