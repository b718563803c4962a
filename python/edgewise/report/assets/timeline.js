// Attempts by worker, on a canvas that is only as large as what is in sight.

const AXIS = 26;
const GUTTER = 84;
const TALLEST_TIMELINE = 340;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const SHAPES = Object.fromEntries(STATES.map((state) => [state, new Path2D(GLYPHS[state])]));

class Timeline {
  constructor(page) {
    this.page = page;
    const frame = (this.frame = $("timeline"));
    const canvas = (this.canvas = frame.querySelector("canvas"));
    this.pen = canvas.getContext("2d");
    const redraw = () => page.story && this.draw(page);
    new ResizeObserver(redraw).observe(frame);
    frame.addEventListener("scroll", redraw);
    zoomButtons($("timeline-zoom"), (factor) => this.zoom(factor, page.story.attemptsOf[page.selected]?.[0]?.start ?? page.story.time));
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 300), this.timeAt(event.offsetX));
    }, { passive: false });
    onDrag(frame, (x, y) => {
      frame.scrollBy(0, -y);
      this.show(this.start - x / this.density, this.width);
    });
    frame.addEventListener("keydown", ({ key }) => {
      const side = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (side) this.show(this.start + (side * this.width) / 5, this.width);
    });
    canvas.addEventListener("click", (event) => {
      const attempt = this.attemptAt(event);
      if (attempt) page.select(attempt.node);
      else page.move((story) => story.seek(clamp(this.timeAt(event.offsetX), 0, story.end)));
    });
    canvas.addEventListener("pointermove", (event) => {
      const [attempt, { story }] = [this.attemptAt(event), page];
      canvas.style.cursor = attempt ? "pointer" : "";
      canvas.title = attempt ? `${story.ids[attempt.node]}\nattempt ${attempt.number}: ${story.span(attempt.start)} to ${story.span(attempt.end)}` : "";
    });
  }

  load({ story }) {
    // A few workers get a lane even if they stay idle, since that is worth seeing.
    this.lanes = Array(story.attempts.length ? Math.min(story.profile.workers ?? 0, 4) : 0);
    for (const attempt of story.attempts) (this.lanes[attempt.worker] ??= []).push(attempt);
    this.lanes = Array.from(this.lanes, (lane) => lane ?? []);
    // Where bars are too many to be named, seeing all the workers at once matters more.
    const thinnest = story.attempts.length > 400 ? 4 : 22;
    this.laneHeight = clamp(Math.floor((TALLEST_TIMELINE - AXIS - 10) / this.lanes.length), thinnest, 38);
    const whole = AXIS + Math.max(this.lanes.length * this.laneHeight, 38) + 10;
    this.height = Math.min(whole, TALLEST_TIMELINE);
    this.frame.style.height = `${this.height}px`;
    this.frame.firstElementChild.style.height = `${whole}px`;
    [this.start, this.width] = [0, story.end || 1];
  }

  select({ story, selected }) {
    const attempt = story.attemptsOf[selected]?.at(-1);
    if (!attempt) return;
    const top = attempt.worker * this.laneHeight;
    const room = this.height - AXIS - this.laneHeight;
    if (top < this.frame.scrollTop || top > this.frame.scrollTop + room) this.frame.scrollTop = top - room / 2;
    if (attempt.end < this.start || attempt.start > this.start + this.width) this.show(attempt.start - this.width / 3, this.width);
  }

  // Pixels for each second or step.
  get density() {
    return Math.max(this.frame.clientWidth - GUTTER - 20, 1) / this.width;
  }

  timeAt(x) {
    return this.start + (x - GUTTER) / this.density;
  }

  attemptAt({ offsetX, offsetY }) {
    const lane = (offsetY > AXIS && offsetX >= GUTTER && this.lanes[Math.floor((offsetY - AXIS + this.frame.scrollTop) / this.laneHeight)]) || [];
    const attempt = lane[countWhile(lane.length, (at) => lane[at].start <= this.timeAt(offsetX + 1)) - 1];
    return attempt?.end >= this.timeAt(offsetX - 3) ? attempt : null;
  }

  zoom(factor, anchor) {
    const whole = this.page.story.end || 1;
    const width = clamp(this.width / factor, this.page.story.timed ? whole / 1e5 : 1, whole);
    this.show(anchor - (clamp(anchor - this.start, 0, this.width) * width) / this.width, width);
  }

  show(start, width) {
    [this.start, this.width] = [clamp(start, 0, (this.page.story.end || 1) - width), width];
    this.draw(this.page);
  }

  draw({ story, selected, player }) {
    const { canvas, pen, height, laneHeight } = this;
    if (player.isPlaying && (story.time > this.start + this.width || story.time < this.start)) this.start = Math.min(story.time, story.end - this.width);
    const width = this.frame.clientWidth;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const known = {};
    const ink = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
    const { density, start } = this;
    const xOf = (time) => GUTTER + (time - start) * density;
    pen.textBaseline = "middle";
    this.drawAxis(story, xOf, ink, width);

    pen.save();
    pen.beginPath();
    pen.rect(0, AXIS, width, height);
    pen.clip();
    const scroll = this.frame.scrollTop;
    const last = Math.min(this.lanes.length, Math.ceil((scroll + height) / laneHeight));
    const gap = Math.ceil(laneHeight / 5);
    const outlined = [];
    for (let worker = Math.floor(scroll / laneHeight); worker < last; worker++) {
      const [lane, top] = [this.lanes[worker], AXIS + worker * laneHeight - scroll + gap];
      const tall = laneHeight - gap;
      const every = Math.ceil(18 / laneHeight);
      [pen.font, pen.fillStyle] = [`12px ${FONT}`, ink("quiet")];
      if (worker % every === every >> 1) pen.fillText(`worker ${worker}`, 16, top + tall / 2, GUTTER - 22);
      pen.font = `600 12px ${FONT}`;
      let covered = -Infinity;
      for (let at = countWhile(lane.length, (at) => lane[at].end < start); at < lane.length && lane[at].start <= start + this.width; at++) {
        const attempt = lane[at];
        const [left, right] = [Math.max(xOf(attempt.start), GUTTER), Math.min(xOf(attempt.end), width - 20)];
        const bar = { left, top, tall, wide: Math.max(right - left - (right - left > 4 ? 2 : 0), 1.5) };
        if (attempt.node === selected) outlined.push(bar);
        // Of the bars that share a pixel, one is enough, unless the others went wrong.
        if (right < covered && attempt.outcome === "succeeded" && !story.onPath.has(attempt.node)) continue;
        covered = left + 1.5;
        this.drawBar(story, attempt, bar, xOf(story.time) - left, ink);
      }
    }
    [pen.strokeStyle, pen.lineWidth] = [ink("accent"), 2];
    for (const { left, top, wide, tall } of outlined) {
      pen.beginPath();
      pen.roundRect(left - 1, top - 1, wide + 2, tall + 2, 5);
      pen.stroke();
    }
    pen.restore();

    [pen.font, pen.fillStyle] = [`13px ${FONT}`, ink("quiet")];
    if (!this.lanes.length) pen.fillText("No attempt was made.", GUTTER + 12, AXIS + 22);
    const now = xOf(story.time);
    if (now < GUTTER - 1 || now > width - 19) return;
    pen.fillStyle = ink("ink");
    pen.fill(new Path2D(`M${now - 5} ${AXIS - 6}h10l-4.25 6V${height}h-1.5V${AXIS}z`));
  }

  drawAxis(story, xOf, ink, width) {
    const { pen } = this;
    const least = Math.max(90 / this.density, story.timed ? 0 : 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const decimal = [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= least);
    const step = (story.timed && least > 1 && CLOCK_STEPS.find((step) => step >= least)) || decimal;
    pen.font = `11px ${FONT}`;
    let previous;
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.width * 1.0001; tick++) {
      const [x, text] = [Math.round(xOf(tick * step)), story.span(tick * step)];
      pen.fillStyle = ink("line");
      pen.fillRect(x, AXIS - 4, 1, this.height);
      pen.fillStyle = ink("quiet");
      const size = pen.measureText(text).width;
      if (text !== previous) pen.fillText(text, Math.min(x - size / 2, width - size - 4), 11);
      previous = text;
    }
  }

  // What is still to come is a blank bar, which gives no outcome away.
  drawBar(story, attempt, { left, top, wide, tall }, elapsed, ink) {
    const { pen } = this;
    const state = attempt.first >= story.count ? "waiting" : attempt.last >= story.count ? "running" : attempt.outcome;
    const isPlain = wide < 12 || tall < 12;
    const paint = (colour, y, across, down, radius) => {
      pen.fillStyle = ink(colour);
      if (isPlain) return pen.fillRect(left, y, across, down);
      pen.beginPath();
      pen.roundRect(left, y, across, down, radius);
      pen.fill();
    };
    const tint = isPlain && state === "failed" ? state : `${state}-bar`;
    paint(state === "running" ? "waiting-bar" : tint, top, wide, tall, 4);
    if (state === "running") paint(tint, top, clamp(elapsed, 0, wide), tall, 4);
    if (story.onPath.has(attempt.node)) paint("critical", top + tall - 3, wide, 3, [0, 0, 4, 4]);
    // A failure keeps its cross however small its bar is.
    const isNamed = wide >= 22 && tall >= 14;
    if (!isNamed && state !== "failed") return;
    pen.save();
    pen.translate(isNamed ? left + 5 : left + wide / 2 - 7, top + tall / 2 - 8);
    pen.scale(0.875, 0.875);
    [pen.strokeStyle, pen.lineWidth, pen.lineCap, pen.lineJoin] = [ink(isNamed ? state : "ink"), 2, "round", "round"];
    pen.stroke(SHAPES[state]);
    pen.restore();
    if (!isNamed || wide < 44) return;
    pen.fillStyle = ink(state === "waiting" ? "quiet" : "ink");
    const name = story.ids[attempt.node] + (attempt.number > 1 ? ` #${attempt.number}` : "");
    pen.fillText(shortened(name, wide - 26, pen), left + 22, top + tall / 2 - 0.5);
  }
}
