"""Drives pages in a real Chromium, for the tests and the benchmarks."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def launched():
    api = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    api.expect.set_options(timeout=15_000)
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


class Page:
    """A report or a view, in the words of someone who uses it."""

    def __init__(self, browser, **options):
        self.tab = browser.new_page(**{"viewport": {"width": 1440, "height": 900}, **options})
        self.complaints, self.requests = [], []
        self.tab.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.tab.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        self.tab.on("request", lambda request: self.requests.append(request.url))

    def __call__(self, selector, **filters):
        return self.tab.locator(selector, **filters)

    def text(self, selector):
        return self(selector).first.text_content()

    def texts(self, selector):
        return self(selector).all_text_contents()

    def press(self, name):
        self.tab.get_by_role("button", name=name, exact=True).first.click()

    def figure(self, name):
        return self.text(f'[data-figure="{name}"]')

    def fact(self, name):
        return next(iter(self.texts(f'#inspector [data-fact="{name}"]')), None)

    def part(self, name):
        return self.text(f'#inspector [data-part="{name}"]').removeprefix(name)

    @property
    def selected(self):
        return self.text("#inspector h2")

    @property
    def states(self):
        """Of the nodes that are drawn."""
        pairs = "all => all.map(node => [node.querySelector('title').textContent, node.dataset.state])"
        return dict(self(".node").evaluate_all(pairs))

    def find(self, query):
        self("#search").fill(query)
        self.tab.keyboard.press("Enter")

    def seek(self, share):
        self("#seek").fill(str(round(share * 1000)))

    def resize(self, width, height=800):
        self.tab.set_viewport_size({"width": width, "height": height})
        self.tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def is_in_sight(self, selector):
        """Whether it lies within the window's width, and nothing covers its middle."""
        return self(selector).first.evaluate("""element => {
            const { left, right, top, bottom } = element.getBoundingClientRect();
            const hit = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
            return left >= 0 && right <= innerWidth && element.contains(hit);
        }""")

    def control(self, label):
        return self("#what-if").get_by_label(label, exact=True)

    def change(self, label, value):
        """Sets a what-if control, and waits for the answer."""
        control = self.control(label)
        with self.answered():
            if isinstance(value, bool):
                control.click()
            elif control.evaluate("control => control.tagName") == "SELECT":
                control.select_option(label=value)
            else:
                control.fill(str(value))
                control.press("Enter")

    @contextmanager
    def answered(self):
        with self.tab.expect_response("**/simulate"):
            yield
        self("body[aria-busy=false]").wait_for()
