"""The live page in headless Chromium."""

import json
import os
import re
import shutil
import signal
import time

import numpy as np
import pytest
from harness import run, wait_until
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, on_the_wire, stream
from spectra_files import BURST_INPUT, BURST_SEARCH, burst
from web import ANY_PORT, metrics, open_stream, port_in

MARKUP = "<img src=x onerror=document.title=1>"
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


@pytest.fixture(scope="module")
def browser():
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


@pytest.fixture
def page(browser):
    yield Page(browser)
    browser.get("about:blank")
    errors = [entry["message"] for entry in browser.get_log("browser")]
    assert [error for error in errors if "/stream - Failed to load resource" not in error] == []


def wait_until_spectra_are_computed(service):
    """The service notices a page at its next status. Of those that follow, only the first can be older than that."""
    while service.subscriber.poll(0):
        service.subscriber.recv_multipart()
    for _ in range(2):
        service.wait_for_status()


def test_a_burst_in_spectra_is_marked_on_a_waterfall_of_their_powers(start_service, page):
    service = start_service(BURST_INPUT + BURST_SEARCH, ANY_PORT)
    page.open(service)
    wait_until_spectra_are_computed(service)
    service.play(burst())
    page.wait_for_rows(1)
    assert page.text("#input") == "64 channels every 1 ms, ru8"
    wait_until(lambda: "Processed\n4,096" in page.text("#accounting"))
    time_s, megahertz, level_db = page.read_waterfall(*page.find_mark("#waterfall"))
    # It reaches the middle of the band 106 ms after the top.
    assert (time_s, megahertz) == (pytest.approx(2.108, abs=0.04), pytest.approx(1374, abs=3))
    assert level_db == pytest.approx(20, abs=0.5)


def test_a_planted_chirp_appears_in_the_table_on_the_waterfall_and_among_the_trials(start_service, page):
    service = start_service(CONFIG, ANY_PORT, f"output.spectrum_interval_s={20.01 * FRAME / RATE_HZ}")
    page.open(service)
    wait_until_spectra_are_computed(service)
    samples = stream(frames=900, chirp_frames=[410])
    # Four times the amplitude makes it stand out of the averaged spectrum as well.
    samples += 3 * (samples - stream(frames=900, chirp_frames=[]))
    service.play(on_the_wire(samples), block=50_000)

    [(time, search, trial, frequency, *_, index)] = page.wait_for_rows(1)
    assert (time, search, index) == ("0.420352 s", "●chirps", "420,352")
    assert float(trial.removesuffix(" MHz/s")) == pytest.approx(CHIRP_RATE / 1e6, abs=1)
    assert float(frequency.removesuffix(" MHz")) == pytest.approx((CENTER_HZ + CHIRP_OFFSET_HZ) / 1e6, abs=1e-3)

    # The page shows a status only after the spectra that came before it, so the waterfall has stopped scrolling.
    wait_until(lambda: "Processed\n921,600" in page.text("#accounting"))
    Select(page.find("#span")).select_by_visible_text("1 s")
    x, y = page.find_mark("#waterfall")
    time_s, megahertz, level_db = page.read_waterfall(x, y)
    assert time_s == pytest.approx(410.5 * FRAME / RATE_HZ, abs=0.005)
    assert megahertz == pytest.approx((CENTER_HZ + CHIRP_OFFSET_HZ) / 1e6, abs=0.01)
    assert level_db > page.read_waterfall(x + 100, y)[2] + 5

    trial_x, trial_y = page.find_mark("#trials")
    assert trial_x == pytest.approx(x, abs=2)
    assert trial_y < -20, "a rising chirp is in the upper half"


def test_the_table_pauses_filters_keeps_nanoseconds_and_fits_a_narrow_window(start_service, page):
    service = start_service(CONFIG, ANY_PORT)
    service.play(on_the_wire(stream()), time_ns=1_900_000_000_123_456_789)
    page.open(service)
    assert page.wait_for_rows(1)[0][0] == "17:46:40.131136"
    assert page.find("#rows td").get_attribute("title") == "2030-03-17T17:46:40.131136789Z, epoch 0"

    page.find("#pause").send_keys(Keys.ENTER)
    service.play(on_the_wire(stream(chirp_frames=(3, 9))), center_frequency_hz=200e6)
    wait_until(lambda: "2 new" in page.text("#tally"))
    assert len(page.rows()) == 1
    page.find("#pause").send_keys(Keys.ENTER)
    page.wait_for_rows(3)
    page.find("#pause").send_keys(Keys.TAB)
    page.browser.switch_to.active_element.send_keys(Keys.DOWN)
    wait_until(lambda: page.browser.find_elements(By.CSS_SELECTOR, "#rows tr:nth-child(2)[aria-current]"))

    page.find("#filter-text").send_keys("CHIRPS 200.12")
    page.wait_for_rows(2)
    page.find("#filter-snr").send_keys("40")
    page.wait_for_rows(0)

    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    width = page.browser.execute_script("return document.documentElement.scrollWidth")
    page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 360


def test_a_diagnosis_shows_until_it_is_mended(start_service, page):
    service = start_service(CONFIG, ANY_PORT)
    service.play(np.zeros((20 * FRAME, 2), "<f4"))
    page.open(service)
    wait_until(lambda: page.text("#diagnoses").startswith("The samples are all zeros"))
    service.play(on_the_wire(stream()))
    wait_until(lambda: not page.find("#diagnoses").is_displayed())


def test_markup_is_refused_as_a_name_and_stays_text_elsewhere(start_service, write_config, folder, page):
    named = CONFIG.replace('"chirps"', f'"{MARKUP}"')
    assert "ASCII letters" in run("dechirpd", "--check", "--config", write_config(named), status=2).stderr

    # A replica is called by its file's name, and a refused reload quotes what it refused.
    replica = np.exp(2j * np.pi * np.random.default_rng(2).random(256))
    on_the_wire(replica).tofile(folder / f"{MARKUP}.cf32")
    search = f'[[search]]\nname = "echo"\nkind = "replica"\nreplicas = ["{MARKUP}.cf32"]\nthreshold_db = 15\n'
    service = start_service(CONFIG + search, ANY_PORT)
    page.open(service)
    samples = stream(frames=100, chirp_frames=[])
    samples[50_000:50_256] += replica
    service.play(on_the_wire(samples), block=50_000)
    write_config(named)
    service.process.send_signal(signal.SIGHUP)

    assert page.wait_for_rows(1)[0][3] == f"{MARKUP}.cf32"
    assert page.find_mark("#waterfall") and page.find_mark("#trials")
    wait_until(lambda: MARKUP in page.find("#events").get_attribute("textContent"))
    assert page.browser.find_elements(By.CSS_SELECTOR, "main img") == []


def test_the_page_reconnects_to_a_restarted_service(start_service, page):
    first = start_service(CONFIG, ANY_PORT)
    page.open(first)
    first.play(on_the_wire(stream()))
    page.wait_for_rows(1)
    first.process.kill()
    first.process.wait()
    wait_until(lambda: page.text("#state") == "Reconnecting")

    second = start_service(CONFIG, f"http.listen=127.0.0.1:{port_in(first.log)}")
    second.play(on_the_wire(stream(chirp_frames=[3])))
    assert [row[-1] for row in page.wait_for_rows(2)] == ["3,584", "7,680"]
    wait_until(lambda: page.text("#trouble") == "")


def test_five_pages_and_a_stalled_one_lose_no_sample_and_no_detection(start_service, page):
    service = start_service(CONFIG, ANY_PORT, "input.on_overload=drop", "output.spectrum_interval_s=0.02")
    port, browser = port_in(service.log), page.browser
    home = browser.current_window_handle
    page.open(service)
    for _ in range(4):
        browser.switch_to.new_window("window")
        browser.set_window_size(500, 400)
        page.open(service)

    # The service closes a stream after a stall of 30 s, which a slow machine can reach, and never sooner.
    may_close_at = time.monotonic() + 30
    with open_stream(port) as stalled:
        assert metrics(port)["dechirp_http_pages"] == 6
        wait_until_spectra_are_computed(service)
        # Each burst fits the buffer, so only a service that a page held up could drop or hang.
        burst, bursts = on_the_wire(stream(frames=500, chirp_frames=[250])), 10
        for _ in range(bursts):
            status = service.play(burst, block=64_000)
        assert (status["samples_processed"], status["samples_dropped"]) == (bursts * len(burst), 0)
        pages = metrics(port)["dechirp_http_pages"]
        assert pages == 6 or (pages == 5 and time.monotonic() > may_close_at)

        spectra = 0
        for line in stalled:
            spectra += line == "event: spectrum\n"
            counts = json.loads(line[6:]).get("counts", {}) if '"healthy"' in line and line.endswith("\n") else {}
            if counts.get("detection") == bursts:
                assert 0 < spectra < counts["spectrum"], "it was stalled, and is told what it missed"
                break
        else:
            assert time.monotonic() > may_close_at, "the stream was closed early"
            wait_until(lambda: metrics(port)["dechirp_http_pages"] == 5)

    for window in sorted(browser.window_handles, key=lambda handle: handle == home):
        browser.switch_to.window(window)
        page.wait_for_rows(bursts)
        if window != home:
            browser.close()
