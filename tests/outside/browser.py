"""Headless Chromium, and the live page as its user sees it."""

import contextlib
import os
import re
import shutil

import pytest
from harness import wait_until
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from web import port_in

# The mean place of a canvas's pixels that have the colour of a search's glyph, from the canvas's centre.
FIND_MARK = """
const [canvas, glyph] = arguments;
const colour = getComputedStyle(glyph).color.match(/\\d+/g);
const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
let [x, y, count] = [0, 0, 0];
for (let i = 0; i < width * height; ++i) {
  if (data[4 * i + 3] === 255 && colour.every((value, part) => Math.abs(data[4 * i + part] - value) < 24)) {
    [x, y, count] = [x + (i % width) + 0.5, y + Math.floor(i / width) + 0.5, count + 1];
  }
}
return count > 8 && [x / count - width / 2, y / count - height / 2];
"""
# Text and the trace are as bright, but only the colour scale's top is this green.
FIND_BRIGHTEST = """
const [canvas] = arguments;
const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
let [best, place] = [0, 0];
for (let i = 0; i < width * height; ++i) {
  const [red, green, blue, alpha] = data.subarray(4 * i, 4 * i + 4);
  const isInPlot = alpha === 255 && i % width < width - 140;
  if (isInPlot && green > blue + 8 && green > red && red > best) [best, place] = [red, i];
}
return [(place % width) + 0.5 - width / 2, Math.floor(place / width) + 0.5 - height / 2];
"""


@contextlib.contextmanager
def start_browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("needs the packages chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    for flag in (
        "--headless=new",
        "--window-size=1280,1000",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if os.geteuid() == 0 or os.path.exists("/.dockerenv") else []),
    ):
        options.add_argument(flag)
    # With the driver's path, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, service):
        self.browser.get(f"http://127.0.0.1:{port_in(service.log)}/")
        wait_until(lambda: self.text("#state") in ("No input", "Searching"))

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def rows(self):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('#rows tr')].map(row => [...row.cells].map(cell => cell.textContent))"
        )

    def wait_for_rows(self, count):
        return wait_until(lambda: len(rows := self.rows()) == count and [rows])[0]

    def find_mark(self, canvas, row=1):
        glyph = self.find(f"#rows tr:nth-child({row}) .glyph")
        return wait_until(lambda: self.browser.execute_script(FIND_MARK, self.find(canvas), glyph))

    def read_waterfall(self, x, y):
        """The time, MHz and dB under the pointer."""
        before = self.text("#readout")
        ActionChains(self.browser, 0).move_to_element_with_offset(self.find("#waterfall"), round(x), round(y)).perform()
        text = wait_until(lambda: (now := self.text("#readout")) != before and now)
        return [float(number) for number in re.findall(r"-?[\d.]+", text.replace("−", "-"))]

    def list_detections(self):
        """In the table and on the waterfall, in place of signals."""
        self.find("#list-detections").click()
        Select(self.find("#marks")).select_by_visible_text("Detections")

    def numbers(self):
        """Of the selected signal."""
        lines = wait_until(lambda: self.find("#numbers").get_attribute("innerText")).split("\n")
        return dict(zip(lines[::2], lines[1::2], strict=True))

    def wait_for_detail(self):
        wait_until(lambda: self.text("#detail").startswith("Detail"))

    def brightest(self, canvas):
        """The place of a canvas's brightest patch, from its centre."""
        return self.browser.execute_script(FIND_BRIGHTEST, self.find(canvas))

    def turn_wheel(self, x, y, pixels, shift=False):
        """At a place from the waterfall's centre."""
        box = self.browser.execute_script("return arguments[0].getBoundingClientRect()", self.find("#waterfall"))
        place = {"x": box["x"] + box["width"] / 2 + x, "y": box["y"] + box["height"] / 2 + y}
        event = {"type": "mouseWheel", "deltaX": 0, "deltaY": pixels, "modifiers": 8 * shift, **place}
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def pinch(self, before, after):
        """Moves two fingers from some (x, y) on either side of the waterfall's centre to another."""
        box = self.browser.execute_script("return arguments[0].getBoundingClientRect()", self.find("#waterfall"))
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for kind, (x, y) in (("touchStart", before), ("touchMove", after), ("touchEnd", after)):
            fingers = [{"id": side + 1, "x": middle[0] + side * x, "y": middle[1] + side * y} for side in (-1, 1)]
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    def span(self):
        return Select(self.find("#span")).first_selected_option.get_attribute("textContent")

    def download(self, button, folder, pattern):
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        self.find(button).click()
        return wait_until(lambda: [path for path in folder.glob(pattern) if path.stat().st_size])[0]
