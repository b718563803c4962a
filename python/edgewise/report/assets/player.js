// The playback controls and their keys.

// At normal speed, every story takes this many seconds.
const PLAYING_TIME = 60;

class Player {
  isPlaying = false;

  constructor(page) {
    this.page = page;
    const pass = (count) => () => page.move((story) => story.pass(count(story)));
    const actions = {
      " ": () => (this.isPlaying ? this.pause() : this.play()),
      n: pass((story) => story.count + 1),
      p: pass((story) => story.count - 1),
      r: pass(() => 0),
      e: pass((story) => story.length),
      "/": () => $("search").focus(),
    };
    for (const [id, key] of [["play", " "], ["next", "n"], ["back", "p"], ["restart", "r"]]) {
      $(id).addEventListener("click", actions[key]);
      if (GLYPHS[id]) $(id).prepend(glyph(id));
    }
    const seek = $("seek");
    seek.addEventListener("input", () => page.move((story) => story.seek(story.end * (seek.value / seek.max))));
    document.addEventListener("keydown", (event) => {
      const action = actions[event.key.toLowerCase()];
      const typedIn = event.key === " " ? "input:not([type=range]), select, button, summary" : "input[type=text], input[type=number], select";
      if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.closest(typedIn)) return;
      event.preventDefault();
      action();
    });
  }

  play() {
    const { story } = this.page;
    if (story.isOver) story.pass(0);
    let before = performance.now();
    const frame = () => {
      const now = performance.now();
      const advance = ((now - before) / 1000 / PLAYING_TIME) * story.end * $("speed").value;
      before = now;
      story.seek(Math.min(story.time + advance, story.end));
      if (story.isOver) this.pause();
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

  load({ story }) {
    this.pause();
    // A clock that changed its width would move the slider under the pointer.
    $("clock").style.width = `${story.timed && story.end >= 60 ? 24 : story.timed ? 17 : 21}ch`;
  }

  draw({ story }) {
    const share = story.end ? story.time / story.end : +story.isOver;
    const [now, end] = [story.span(story.time), story.span(story.end)];
    $("seek").value = share * $("seek").max;
    $("seek").style.setProperty("--share", share);
    $("seek").setAttribute("aria-valuetext", `${now} of ${end}`);
    fill($("clock"), html("b", null, now), ` / ${end}`);
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    $("next").ariaDisabled = story.isOver;
    $("back").ariaDisabled = $("restart").ariaDisabled = story.count === 0;
  }
}
