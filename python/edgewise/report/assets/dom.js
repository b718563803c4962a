// Elements, glyphs and figures. Text reaches the page only as text nodes and attribute values, never as markup.

const $ = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const present = (children) => children.flat(2).filter((child) => child || child === 0);

function configure(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes, ...children) => configure(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const fill = (element, ...children) => element.replaceChildren(...present(children));

// The kernel's sentences put names between backticks. Any other text is left as it is.
const withCode = (text) => text.split(/(`[^`]+`)/).map((piece, at) => (at % 2 ? html("code", null, piece.slice(1, -1)) : piece));

// Strokes in a box of 16 by 16. Each state has a shape of its own, so that none is told by colour alone.
const RING = "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11";
const GLYPHS = {
  waiting: "M8 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8",
  running: "M5 3.5v9l7.5-4.5zM6.5 6v4l3.3-2zM7 8h1",
  stopping: "M4 4h8v8H4z",
  retrying: "M13 8a5 5 0 1 1-1.8-3.8M11.8 1.8v3h-3",
  held: "M4 2.5h8l-8 11h8z",
  succeeded: "M3 8.5l3.5 3.5L13 4.5",
  cached: "M9 2L4 9h4l-1 5l5-7H8z",
  failed: "M4 4l8 8M12 4l-8 8",
  blocked: `${RING}M5.5 8h5`,
  skipped: "M3.5 4l4 4l-4 4M8.5 4l4 4l-4 4",
  unfunded: "M11 5c-1-2-6-1.5-6 .8c0 2.7 6 1.5 6 4.4c0 2.3-5 2.8-6 .8M8 1.5v13",
  cancelled: `${RING}M4.2 11.8l7.6-7.6`,
  interrupted: "M8 3v6M8 12.5v.1",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  next: "M4 4v8l6-4zM12.5 4v8",
  back: "M12 4v8L6 8zM3.5 4v8",
  restart: "M3 8a5 5 0 1 0 1.8-3.8M4.2 1.8v3h3",
  theme: `${RING}v11M8 5l3 0M8 8h5M8 11h3`,
};
const STATES = Object.keys(GLYPHS).slice(0, 12);

const glyph = (name) => svg("svg", { class: "glyph", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: GLYPHS[name] }));
const badge = (state, text = state) => html("span", { class: "badge", "data-state": state }, glyph(state), text);

function zoomButtons(group, zoom) {
  const button = (text, label, factor) => html("button", { "aria-label": label, click: () => zoom(factor) }, text);
  fill(group, button("−", "Zoom out", 1 / 1.4), button("Fit", "Fit", 0), button("+", "Zoom in", 1.4));
}

// Calls `move` with each step of a drag with one of these kinds of pointer. The click that ends a drag is dropped.
function onDrag(element, pointerTypes, move) {
  let last = null;
  let distance = 0;
  element.addEventListener("pointerdown", (event) => {
    last = pointerTypes.includes(event.pointerType) ? event : null;
    distance = 0;
  });
  element.addEventListener("pointermove", (event) => {
    if (event.pointerId !== last?.pointerId || event.buttons !== 1) return;
    const x = event.clientX - last.clientX;
    const y = event.clientY - last.clientY;
    last = event;
    distance += Math.abs(x) + Math.abs(y);
    if (distance > 4) move(x, y);
  });
  element.addEventListener("click", (event) => {
    if (distance > 4) event.stopPropagation();
    last = null;
    distance = 0;
  }, true);
}

// Keeps an element's height in a CSS variable, so that the style can leave room for it.
function trackHeight(element, variable) {
  const update = () => document.documentElement.style.setProperty(variable, `${element.offsetHeight}px`);
  new ResizeObserver(update).observe(element);
}

const NUMBERS = new Intl.NumberFormat("en");
const figure = (number) => NUMBERS.format(number);
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

function duration(seconds) {
  if (seconds < 0) return `−${duration(-seconds)}`;
  if (seconds > 0 && seconds < 0.9995) return `${+(seconds * 1000).toPrecision(3)} ms`;
  if (seconds < 59.95) return `${+seconds.toPrecision(3)} s`;
  const whole = Math.round(seconds);
  const parts = [[Math.floor(whole / 3600), "h"], [Math.floor(whole / 60) % 60, "min"], [whole % 60, "s"]];
  return parts.filter(([count]) => count).map(([count, unit]) => `${figure(count)} ${unit}`).join(" ");
}

// As a graph file would have it, such as `1m50s`.
const shortDuration = (seconds) => (seconds < 59.95 ? duration(seconds) : duration(seconds).replace("min", "m").replaceAll(" ", ""));

const FONT = getComputedStyle(document.body).fontFamily;

// Cuts a text to fit a width. Ids tend to differ at their ends, so the middle goes first.
function shortened(text, width, context) {
  const whole = context.measureText(text).width;
  if (whole <= width) return text;
  const letters = [...text];
  for (let kept = Math.floor((letters.length * width) / whole); kept > 2; kept--) {
    const tail = kept < 8 ? 0 : kept >> 1;
    const short = `${letters.slice(0, kept - tail).join("")}…${letters.slice(letters.length - tail).join("")}`;
    if (context.measureText(short).width <= width) return short;
  }
  return "";
}

// Binary search: the first index below `length` for which `holds` is false, or else `length`.
function countWhile(length, holds) {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
