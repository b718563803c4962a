// The playback controls and their keys.

// At normal speed, every run takes this many seconds.
const PLAYING_TIME = 60;
// Elements that have their own use for these keys. Space pages through a log.
const USES_SPACE = "input:not([type=range]), select, button, pre, code, .events";
const USES_LETTERS = "input[type=text], input[type=number], select";

class Player {
  isPlaying = false;

  constructor(page) {
    this.page = page;
    const actions = {
      " ": () => (this.isPlaying ? this.pause() : this.play()),
      n: () => page.move((run) => run.step(1)),
      p: () => page.move((run) => run.step(-1)),
      r: () => page.move((run) => run.pass(0)),
      e: () => page.move((run) => run.pass(run.length)),
      "/": () => $("search").focus(),
    };
    for (const [id, key] of [["play", " "], ["next", "n"], ["back", "p"], ["restart", "r"]]) {
      $(id).addEventListener("click", actions[key]);
      if (GLYPHS[id]) $(id).prepend(glyph(id));
    }
    trackHeight(document.querySelector(".transport"), "--transport-height");
    const seek = $("seek");
    seek.addEventListener("input", () => page.move((run) => run.seek(run.end * (seek.value / seek.max))));
    document.addEventListener("keydown", (event) => {
      const action = actions[event.key.toLowerCase()];
      const ownUse = event.key === " " ? USES_SPACE : USES_LETTERS;
      if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.closest(ownUse)) return;
      event.preventDefault();
      action();
    });
  }

  play() {
    const { run } = this.page;
    if (run.isOver) run.pass(0);
    let before = performance.now();
    const frame = () => {
      const now = performance.now();
      const advance = ((now - before) / 1000 / PLAYING_TIME) * run.end * $("speed").value;
      before = now;
      run.seek(Math.min(run.time + advance, run.end));
      if (run.isOver) this.pause();
      else this.frame = requestAnimationFrame(frame);
      this.page.draw();
    };
    this.show(true);
    frame();
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.show(false);
  }

  show(isPlaying) {
    this.isPlaying = isPlaying;
    fill($("play"), glyph(isPlaying ? "pause" : "running"), isPlaying ? "Pause" : "Play");
  }

  load({ run }) {
    this.pause();
    // A clock that changed its width would move the slider under the pointer.
    $("clock").style.width = `${2 * run.timeWidth + 2}ch`;
  }

  draw({ run }) {
    const share = run.end ? run.time / run.end : +run.isOver;
    const now = run.format(run.time);
    const end = run.format(run.end);
    $("seek").value = share * $("seek").max;
    $("seek").style.setProperty("--share", share);
    $("seek").setAttribute("aria-valuetext", `${now} of ${end}`);
    fill($("clock"), html("b", null, now), ` / ${end}`);
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    $("next").ariaDisabled = run.isOver;
    $("back").ariaDisabled = $("restart").ariaDisabled = run.count === 0;
  }
}
