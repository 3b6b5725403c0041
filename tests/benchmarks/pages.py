"""From moving a control to the next frame that shows its result, in Chromium."""

import shutil
import statistics

from benchmarks.report import row
from playwright.sync_api import sync_playwright

from support.pages import settled
from support.servers import Pages

MOVE = """(value) => new Promise((resolve) => {
    const slider = document.querySelector('[aria-label="Active, slider"]');
    const started = performance.now();
    const stop = () => resolve(performance.now() - started);
    const painted = () => requestAnimationFrame(() => setTimeout(stop));
    const watcher = new MutationObserver(() => (watcher.disconnect(), painted()));
    watcher.observe(document.getElementById("headline"), { childList: true });
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
})"""

if __name__ == "__main__":
    with Pages() as site, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(site.url + "index.html")
        medians = []
        for name in settled(page).locator("#example option:not([hidden])").all_text_contents():
            page.select_option("#example", name)
            medians.append(statistics.median(settled(page).evaluate(MOVE, n) for n in range(5, 20)))
        row("A slider's result, median of the slowest example", f"{max(medians):.0f} ms")
