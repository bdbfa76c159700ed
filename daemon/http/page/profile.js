// The folded profile of each search that has one, which grows with its span. A search's section appears with its first.
import { shadeOf } from "./colours.js";
import { element, show } from "./dom.js";
import { brief, duration, fixed } from "./format.js";
import { begin, bottomAxis, frame, label, leftAxis, scale, theme, valueTicks } from "./plot.js";

const HEIGHT_PX = 190;
const GAP_PX = 56;
const views = new Map();

function drawCurve(pen, box, values) {
  const [low, high] = [Math.min(-3, ...values), 1.05 * Math.max(5, ...values)];
  const x = scale(0, values.length, box.left, box.right);
  const y = scale(low, high, box.bottom, box.top);
  pen.beginPath();
  values.forEach((value, bin) => pen.lineTo(x(bin + 0.5), y(value)));
  pen.strokeStyle = theme.accent;
  pen.stroke();
  leftAxis(pen, box, y, valueTicks(low, high, 4));
}

/** The first row is at the bottom. */
function drawRows(pen, box, rows, from, to) {
  const [width, height] = [rows[0].length, rows.length];
  const levels = { low: -1.5, high: Math.max(3, ...rows.map((row) => Math.max(...row))) };
  const pixels = Uint32Array.from([...rows].reverse().flat(), (value) => shadeOf(value, levels));
  const picture = element("canvas", { width, height });
  picture.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), width), 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, box.left, box.top, box.right - box.left, box.bottom - box.top);
  leftAxis(pen, box, scale(from, to, box.bottom, box.top), valueTicks(from, to, 4));
}

function draw({ canvas, profile }) {
  const { pen, width, height, left } = begin(canvas);
  const panels = [
    ["S/N", (box) => drawCurve(pen, box, profile.values)],
    ["Time (s)", (box) => drawRows(pen, box, profile.by_time, 0, profile.duration_s)],
  ];
  const mhz = profile.frequencies_hz.map((hz) => hz / 1e6);
  if (mhz.length > 1) {
    const half = (mhz[1] - mhz[0]) / 2;
    panels.push(["MHz", (box) => drawRows(pen, box, profile.by_frequency, mhz[0] - half, mhz.at(-1) + half)]);
  }
  const pitch = (width - left + GAP_PX - 12) / panels.length;
  panels.forEach(([title, drawPanel], i) => {
    const box = { left: left + i * pitch, right: left + (i + 1) * pitch - GAP_PX, top: 18, bottom: height - 28 };
    drawPanel(box);
    frame(pen, box);
    label(pen, `${title} against phase`, box.left, 8, "left", theme.dim, pitch - 8);
    bottomAxis(pen, box, scale(0, 1, box.left, box.right), valueTicks(0, 1, 2));
  });
}

function makeView(search) {
  const summary = element("span");
  const canvas = element("canvas", { role: "img", ariaLabel: "The pulse against phase, time and frequency" });
  const plot = element("div", { className: "plot" }, canvas);
  plot.style.height = `${HEIGHT_PX}px`;
  const bar = element("div", { className: "bar" }, element("h2", {}, `Profile of ${search}`), summary);
  const view = { section: element("section", { className: "profile" }, bar, plot), summary, canvas };
  document.querySelector("section.sky").after(view.section);
  new ResizeObserver(() => draw(view)).observe(plot);
  return view;
}

/** Of a span's sources, the first is the strongest, and it stays. */
export function showProfile(profile) {
  const view = views.get(profile.search) ?? makeView(profile.search);
  views.set(profile.search, view);
  if (["epoch", "index", "open"].every((key) => view.profile?.[key] === profile[key])) return;
  view.profile = profile;
  const facts = [
    `period ${duration(profile.period_s, 7)}`,
    `DM ${brief(profile.dm)}`,
    `S/N ${fixed(profile.sigma, 1)} in ${duration(profile.duration_s)}${profile.open ? " so far" : ""}`,
  ];
  show(view.summary, [...facts, profile.veto && `vetoed as ${profile.veto}`].filter(Boolean).join(", "));
  draw(view);
}

/** Keeps those of the searches that a setup still has. */
export function keepProfiles(searches) {
  for (const [search, { section }] of views) {
    if (searches.some(({ name }) => name === search)) continue;
    section.remove();
    views.delete(search);
  }
}
