// Attempts by worker, on a canvas that is only as large as what is in sight.

const AXIS = 26;
const GUTTER = 84;
const TALLEST_TIMELINE = 340;
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const SHAPES = Object.fromEntries(STATES.map((state) => [state, new Path2D(GLYPHS[state])]));

class TimelinePanel {
  constructor(page) {
    this.page = page;
    const frame = (this.frame = $("timeline"));
    const canvas = (this.canvas = frame.querySelector("canvas"));
    this.context = canvas.getContext("2d");
    const redraw = () => page.run && this.draw(page);
    new ResizeObserver(redraw).observe(frame);
    frame.addEventListener("scroll", redraw);
    zoomButtons($("timeline-zoom"), (factor) => this.zoom(factor, page.run.attemptsOf[page.selected]?.[0]?.start ?? page.run.time));
    canvas.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-event.deltaY / 300), this.timeAt(event.offsetX));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.show(this.start + event.deltaX / this.pixelsPerUnit, this.width);
      else return;
      event.preventDefault();
    }, { passive: false });
    onDrag(frame, ["mouse", "touch", "pen"], (x, y) => {
      frame.scrollBy(0, -y);
      this.show(this.start - x / this.pixelsPerUnit, this.width);
    });
    frame.addEventListener("keydown", ({ key }) => {
      const side = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (side) this.show(this.start + (side * this.width) / 5, this.width);
    });
    canvas.addEventListener("click", (event) => {
      const attempt = this.attemptAt(event);
      if (attempt) page.select(attempt.node);
      else page.move((run) => run.seek(clamp(this.timeAt(event.offsetX), 0, run.end)));
    });
    canvas.addEventListener("pointermove", (event) => {
      const attempt = this.attemptAt(event);
      const { run } = page;
      canvas.style.cursor = attempt ? "pointer" : "";
      canvas.title = attempt ? `${run.ids[attempt.node]}\nattempt ${attempt.number}: ${run.format(attempt.start)} to ${run.format(attempt.end)}` : "";
    });
  }

  load({ run }) {
    // A few workers get a lane even if they stay idle, since that is worth seeing.
    this.lanes = Array(run.attempts.length ? Math.min(run.profile.workers ?? 0, 4) : 0);
    for (const attempt of run.attempts) (this.lanes[attempt.worker] ??= []).push(attempt);
    this.lanes = Array.from(this.lanes, (lane) => lane ?? []);
    // Where bars are too many to be named, seeing all the workers at once matters more.
    const thinnest = run.attempts.length > 400 ? 4 : 22;
    this.laneHeight = clamp(Math.floor((TALLEST_TIMELINE - AXIS - 10) / this.lanes.length), thinnest, 38);
    const whole = AXIS + Math.max(this.lanes.length * this.laneHeight, 38) + 10;
    this.height = Math.min(whole, TALLEST_TIMELINE);
    this.frame.style.height = `${this.height}px`;
    this.frame.firstElementChild.style.height = `${whole}px`;
    this.start = 0;
    this.width = run.end || 1;
  }

  select({ run, selected }) {
    const attempt = run.attemptsOf[selected]?.at(-1);
    if (!attempt) return;
    const top = attempt.worker * this.laneHeight;
    const room = this.height - AXIS - this.laneHeight;
    if (top < this.frame.scrollTop || top > this.frame.scrollTop + room) this.frame.scrollTop = top - room / 2;
    if (attempt.end < this.start || attempt.start > this.start + this.width) this.show(attempt.start - this.width / 3, this.width);
  }

  // Pixels for each second or step.
  get pixelsPerUnit() {
    return Math.max(this.frame.clientWidth - GUTTER - 20, 1) / this.width;
  }

  timeAt(x) {
    return this.start + (x - GUTTER) / this.pixelsPerUnit;
  }

  attemptAt({ offsetX, offsetY }) {
    const lane = (offsetY > AXIS && offsetX >= GUTTER && this.lanes[Math.floor((offsetY - AXIS + this.frame.scrollTop) / this.laneHeight)]) || [];
    const attempt = lane[countWhile(lane.length, (at) => lane[at].start <= this.timeAt(offsetX + 1)) - 1];
    return attempt?.end >= this.timeAt(offsetX - 3) ? attempt : null;
  }

  zoom(factor, anchor) {
    const whole = this.page.run.end || 1;
    const width = clamp(this.width / factor, this.page.run.timed ? whole / 1e5 : 1, whole);
    this.show(anchor - (clamp(anchor - this.start, 0, this.width) * width) / this.width, width);
  }

  show(start, width) {
    this.start = clamp(start, 0, (this.page.run.end || 1) - width);
    this.width = width;
    this.draw(this.page);
  }

  draw({ run, selected, player }) {
    const { canvas, context, height } = this;
    if (player.isPlaying && (run.time > this.start + this.width || run.time < this.start)) this.start = Math.min(run.time, run.end - this.width);
    const width = this.frame.clientWidth;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const known = {};
    const colour = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
    const { pixelsPerUnit, start } = this;
    const xOf = (time) => GUTTER + (time - start) * pixelsPerUnit;
    context.textBaseline = "middle";
    this.drawAxis(run, xOf, colour, width);
    this.drawLanes(run, selected, xOf, colour, width);

    context.font = `13px ${FONT}`;
    context.fillStyle = colour("quiet");
    if (!this.lanes.length) context.fillText("No attempt was made.", GUTTER + 12, AXIS + 22);
    const now = xOf(run.time);
    if (now < GUTTER - 1 || now > width - 19) return;
    context.fillStyle = colour("ink");
    context.fill(new Path2D(`M${now - 5} ${AXIS - 6}h10l-4.25 6V${height}h-1.5V${AXIS}z`));
  }

  drawLanes(run, selected, xOf, colour, width) {
    const { context, height, laneHeight, start } = this;
    context.save();
    context.beginPath();
    context.rect(0, AXIS, width, height);
    context.clip();
    const scroll = this.frame.scrollTop;
    const last = Math.min(this.lanes.length, Math.ceil((scroll + height) / laneHeight));
    const gap = Math.ceil(laneHeight / 5);
    const outlined = [];
    for (let worker = Math.floor(scroll / laneHeight); worker < last; worker++) {
      const lane = this.lanes[worker];
      const top = AXIS + worker * laneHeight - scroll + gap;
      const tall = laneHeight - gap;
      const every = Math.ceil(18 / laneHeight);
      context.font = `12px ${FONT}`;
      context.fillStyle = colour("quiet");
      if (worker % every === every >> 1) context.fillText(`worker ${worker}`, 16, top + tall / 2, GUTTER - 22);
      context.font = `600 12px ${FONT}`;
      let covered = -Infinity;
      for (let at = countWhile(lane.length, (at) => lane[at].end < start); at < lane.length && lane[at].start <= start + this.width; at++) {
        const attempt = lane[at];
        const left = Math.max(xOf(attempt.start), GUTTER);
        const right = Math.min(xOf(attempt.end), width - 20);
        const bar = { left, top, tall, wide: Math.max(right - left - (right - left > 4 ? 2 : 0), 1.5) };
        if (attempt.node === selected) outlined.push(bar);
        // Of the bars that share a pixel, one is enough, unless the others went wrong.
        if (right < covered && attempt.outcome === "succeeded" && !run.onPath.has(attempt.node)) continue;
        covered = left + 1.5;
        this.drawBar(run, attempt, bar, xOf(run.time) - left, colour);
      }
    }
    context.strokeStyle = colour("accent");
    context.lineWidth = 2;
    for (const { left, top, wide, tall } of outlined) {
      context.beginPath();
      context.roundRect(left - 1, top - 1, wide + 2, tall + 2, 5);
      context.stroke();
    }
    context.restore();
  }

  drawAxis(run, xOf, colour, width) {
    const { context } = this;
    const least = Math.max((run.timed && run.end >= 3600 ? 110 : 90) / this.pixelsPerUnit, run.timed ? 0 : 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const decimal = [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= least);
    const step = (run.timed && least > 1 && CLOCK_STEPS.find((step) => step >= least)) || decimal;
    context.font = `11px ${FONT}`;
    let previous;
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.width * 1.0001; tick++) {
      const x = Math.round(xOf(tick * step));
      const text = run.format(tick * step);
      context.fillStyle = colour("line");
      context.fillRect(x, AXIS - 4, 1, this.height);
      context.fillStyle = colour("quiet");
      const size = context.measureText(text).width;
      if (text !== previous) context.fillText(text, Math.min(x - size / 2, width - size - 4), 11);
      previous = text;
    }
  }

  // An attempt that starts after the cursor is a blank bar.
  drawBar(run, attempt, { left, top, wide, tall }, elapsed, colour) {
    const { context } = this;
    const state = attempt.first >= run.count ? "waiting" : attempt.last >= run.count ? "running" : attempt.outcome;
    const isPlain = wide < 12 || tall < 12;
    const paint = (name, y, across, down, radius) => {
      context.fillStyle = colour(name);
      if (isPlain) return context.fillRect(left, y, across, down);
      context.beginPath();
      context.roundRect(left, y, across, down, radius);
      context.fill();
    };
    const tint = isPlain && state === "failed" ? state : `${state}-bar`;
    paint(state === "running" ? "waiting-bar" : tint, top, wide, tall, 4);
    if (state === "running") paint(tint, top, clamp(elapsed, 0, wide), tall, 4);
    if (run.onPath.has(attempt.node)) paint("critical", top + tall - 3, wide, 3, [0, 0, 4, 4]);
    // A failure keeps its cross however small its bar is.
    const isNamed = wide >= 22 && tall >= 14;
    if (!isNamed && state !== "failed") return;
    context.save();
    context.translate(isNamed ? left + 5 : left + wide / 2 - 7, top + tall / 2 - 8);
    context.scale(0.875, 0.875);
    context.strokeStyle = colour(isNamed ? state : "ink");
    context.lineWidth = 2;
    context.lineCap = "round";
    context.lineJoin = "round";
    context.stroke(SHAPES[state]);
    context.restore();
    if (!isNamed || wide < 44) return;
    context.fillStyle = colour(state === "waiting" ? "quiet" : "ink");
    const name = run.ids[attempt.node] + (attempt.number > 1 ? ` #${attempt.number}` : "");
    context.fillText(shortened(name, wide - 26, context), left + 22, top + tall / 2 - 0.5);
  }
}
