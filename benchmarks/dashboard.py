"""Benchmark of each page's render time in Chromium on a warm server, and of the bytes that it sends.

    uv run python -m benchmarks.dashboard

A page is timed from a click in the menu until its script has ended and every chart is rendered.
"""

import os
import shutil
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from evolab.dashboard.router import PAGE_ICONS
from tests.dashboard.server import Server

REPEAT_COUNT = 5
# This runs in the browser, so that the timing excludes round trips to this script.
TIMING_SCRIPT = """([action, done]) => new Promise(resolve => {
    const start = performance.now(), finished = new Function("return " + done);
    new Function(action)();
    const poll = () => finished() ? resolve((performance.now() - start) / 1000) : requestAnimationFrame(poll);
    requestAnimationFrame(poll);
})"""
IS_RENDERED_SCRIPT = """document.querySelector('[data-test-script-state="notRunning"]')
    && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')
    && document.querySelector('.js-plotly-plot')
    && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')]
        .every(chart => chart.querySelector('.xtitle, .g-xtitle'))"""
TRACES_SCRIPT = (
    "[...document.querySelectorAll('.js-plotly-plot .scatterlayer')].map(layer => layer.innerHTML)"
)


def time_pages(page, frame_sizes):
    times, sizes = {name: [] for name in PAGE_ICONS}, {}
    for _ in range(1 + REPEAT_COUNT):
        for name in reversed(PAGE_ICONS):
            frame_sizes.clear()
            click = f"""window.before = document.querySelector('h1').innerText;
                [...document.querySelectorAll('header a')]
                    .findLast(a => a.innerText.endsWith('{name.capitalize()}')).click()"""
            done = (
                "document.querySelector('h1') && document.querySelector('h1').innerText != window.before "
                f"&& {IS_RENDERED_SCRIPT}"
            )
            times[name].append(page.evaluate(TIMING_SCRIPT, [click, done]))
            page.wait_for_timeout(300)
            sizes[name] = max(sizes.get(name, 0), sum(frame_sizes))
    for name in PAGE_ICONS:
        print(f"{name:12}{median(times[name][1:]):6.2f} s{sizes[name] / 1e3:7.0f} kB")


def time_cold_links(browser, url):
    times = []
    for name in PAGE_ICONS:
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(url + name.replace("start", ""))
            times.append(
                page.wait_for_function(f"{IS_RENDERED_SCRIPT} && performance.now()").json_value() / 1000
            )
    print(f"From a link in a new browser: {min(times):.1f} to {max(times):.1f} s")


def time_playground(page, url):
    page.goto(url + "playground")
    page.wait_for_function(IS_RENDERED_SCRIPT)
    page.get_by_role("slider").first.focus()
    press = f"""window.before = {TRACES_SCRIPT};
        for (const kind of ['keydown', 'keyup'])
            document.activeElement.dispatchEvent(new KeyboardEvent(kind, {{key: 'ArrowLeft', bubbles: true}}))"""
    times = []
    for _ in range(3 * REPEAT_COUNT):
        page.wait_for_timeout(500)
        times.append(
            page.evaluate(
                TIMING_SCRIPT,
                [press, f"{TRACES_SCRIPT}.every((shapes, index) => shapes != window.before[index])"],
            )
        )
    print(
        f"From a slider's move to both charts redrawn: median {median(times):.2f} s, longest {max(times):.2f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        os.environ["EVOLAB_HOME"] = directory
        with Server(Path(directory)) as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab, frames = browser.new_page(viewport={"width": 1366, "height": 768}), []
            tab.on(
                "websocket",
                lambda socket: socket.on("framereceived", lambda frame: frames.append(len(frame))),
            )
            tab.goto(server.url)
            tab.wait_for_function(IS_RENDERED_SCRIPT)
            time_pages(tab, frames)
            time_playground(tab, server.url)
            time_cold_links(browser, server.url)
