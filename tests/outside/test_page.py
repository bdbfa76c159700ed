"""The live page in headless Chromium."""

import csv
import json
import re
import signal
import socket
import time

import numpy as np
import packets
import pytest
from browser import Page, start_browser
from harness import run, wait_until
from pulsar_sky import pulsar, series_config
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, on_the_wire, stream
from spectra_files import BURST_INPUT, BURST_SEARCH, burst
from test_http import promtool
from web import ANY_PORT, get, metrics, open_stream, port_in

MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture(scope="module")
def browser():
    with start_browser() as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    yield Page(browser)
    browser.get("about:blank")
    errors = [entry["message"] for entry in browser.get_log("browser")]
    # Whatever is being fetched fails when a test stops its service.
    unreachable = re.compile(r"/stream - Failed to load resource|net::ERR_(CONNECTION_|EMPTY_RESPONSE)")
    assert [error for error in errors if not unreachable.search(error)] == []


def wait_until_spectra_are_computed(service):
    """The service notices a page at its next status. Of those that follow, only the first can be older than that."""
    while service.subscriber.poll(0):
        service.subscriber.recv_multipart()
    for _ in range(2):
        service.wait_for_status()


def test_a_burst_in_spectra_is_marked_on_a_waterfall_of_their_powers(start_service, page):
    service = start_service(BURST_INPUT + BURST_SEARCH, ANY_PORT)
    page.open(service)
    page.list_detections()
    wait_until_spectra_are_computed(service)
    service.play(burst())
    page.wait_for_rows(1)
    assert page.text("#input") == "64 channels every 1 ms, ru8"
    wait_until(lambda: "Processed\n4,096" in page.text("#accounting"))
    time_s, megahertz, level_db = page.read_waterfall(*page.find_mark("#waterfall"))
    # It reaches the middle of the band 106 ms after the top.
    assert (time_s, megahertz) == (pytest.approx(2.108, abs=0.04), pytest.approx(1374, abs=3))
    assert level_db == pytest.approx(20, abs=0.5)

    page.find("#list-signals").click()
    page.find("#rows tr").click()
    assert float(page.numbers()["DM"]) == pytest.approx(300, abs=5)
    wait_until(lambda: page.text("#portrait-note") == "Dedispersed, in spectra of 1 ms")
    assert not page.find("#download").is_displayed(), "dumps are off"


def test_a_planted_chirp_appears_in_the_table_on_the_waterfall_and_among_the_trials(start_service, page):
    service = start_service(CONFIG, ANY_PORT, f"output.spectrum_interval_s={20.01 * FRAME / RATE_HZ}")
    page.open(service)
    page.list_detections()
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


def test_a_signal_is_clicked_for_its_numbers_its_picture_and_its_samples(start_service, folder, page):
    import sigmf

    service = start_service(CONFIG + '[dump]\nfolder = "dumps"\nsearches = []\n', ANY_PORT)
    page.open(service)
    samples = stream(frames=600, chirp_frames=[])
    time_s = np.arange(20 * FRAME) / RATE_HZ
    samples[300 * FRAME : 320 * FRAME] += 0.5 * np.exp(2j * np.pi * (-2e5 + CHIRP_RATE * time_s / 2) * time_s)
    service.play(on_the_wire(samples), block=50_000, time_ns=1_900_000_000_123_456_789)
    assert page.wait_for_rows(1)[0][2] == "chirp"
    wait_until(lambda: "Processed\n614,400" in page.text("#accounting"))

    x, y = page.find_mark("#waterfall")
    ActionChains(page.browser, 0).move_to_element_with_offset(
        page.find("#waterfall"), round(x), round(y)
    ).click().perform()
    numbers = page.numbers()
    assert (numbers["Start"], numbers["Length"], numbers["Detections"]) == ("17:46:40.430656", "20.5 ms", "20")
    assert float(numbers["Drift rate"].removesuffix(" MHz/s")) == pytest.approx(20, abs=0.1)
    wait_until(lambda: page.text("#portrait-note").startswith("Dechirped"))
    assert abs(page.brightest("#portrait")[1]) < 8, "the chirp lies level across the middle"

    recording = sigmf.fromfile(page.download("#download", folder, "*.sigmf"))
    recording.validate()
    first = recording.get_captures()[0]["core:global_index"]
    assert first < 300 * FRAME < 320 * FRAME < first + len(recording)
    assert np.array_equal(recording.read_samples(), samples[first : first + len(recording)].astype("c8"))
    assert list((folder / "dumps").iterdir()) == [], "the page writes nothing"

    with page.download("#export", folder, "*.csv").open() as file:
        [row] = csv.DictReader(file)
    assert (row["class"], row["index"], row["time_ns"]) == ("chirp", "307200", "1900000000430656789")


def test_wheel_drag_pinch_and_keys_reach_a_burst_far_finer_than_the_spectra_and_return_to_live(start_service, page):
    service = start_service(CONFIG, ANY_PORT)
    page.open(service)
    wait_until_spectra_are_computed(service)
    samples = stream(frames=900, chirp_frames=[])
    samples[420_300:420_400] += 3 * np.hanning(100) * np.exp(2j * np.pi * 0.2 * np.arange(100))
    service.play(on_the_wire(samples), block=50_000)
    wait_until(lambda: "Processed\n921,600" in page.text("#accounting"))
    Select(page.find("#marks")).select_by_visible_text("Nothing")
    Select(page.find("#span")).select_by_visible_text("1 s")
    page.find("#hold").click()

    def find_burst():
        page.wait_for_detail()
        page.read_waterfall(-200, 50)
        x, y = page.brightest("#waterfall")
        return x, y, *page.read_waterfall(x, y)[:2]

    # The plot is 132 pixels from the canvas's right edge and 64 from its left.
    width = page.find("#waterfall").size["width"] - 196
    x = (0.42035 - page.read_waterfall(0, 0)[0]) * width
    for span in ("500 ms", "250 ms", "125 ms", "62.5 ms", "31.3 ms", "15.6 ms", "7.81 ms"):
        page.turn_wheel(x, 0, -200)
        wait_until(lambda span=span: page.span() == span)
    x, y, time_s, megahertz = find_burst()
    assert (time_s, megahertz) == (pytest.approx(0.42035, abs=5e-5), pytest.approx(100.2, abs=0.01))

    page.turn_wheel(x, y, -200, shift=True)
    drag = ActionChains(page.browser, 0).move_to_element_with_offset(page.find("#waterfall"), round(x), round(y))
    drag.click_and_hold().move_to_element(page.find("#waterfall")).release().perform()
    page.pinch((50, 0), (100, 0))
    wait_until(lambda: page.span() == "3.91 ms")
    page.find("#waterfall").send_keys("++]")
    wait_until(lambda: page.span() == "977 µs")
    x, y, time_s, megahertz = find_burst()
    assert (time_s, megahertz) == (pytest.approx(0.42035, abs=2e-5), pytest.approx(100.2, abs=0.004))
    assert page.read_waterfall(x, y + 50)[1] > 100.2 - 0.05, "a quarter of the band fills the height"

    page.find("#waterfall").send_keys("0")
    wait_until(lambda: page.span() == "1 s" and not page.find("#live").is_enabled())
    assert page.find("#hold").get_attribute("aria-pressed") == "false"


def test_the_table_pauses_filters_keeps_nanoseconds_and_fits_a_narrow_window(start_service, page):
    service = start_service(CONFIG, ANY_PORT)
    service.play(on_the_wire(stream()), time_ns=1_900_000_000_123_456_789)
    page.open(service)
    page.list_detections()
    assert page.wait_for_rows(1)[0][0] == "17:46:40.131136"
    assert page.find("#rows td").get_attribute("title") == "2030-03-17T17:46:40.131136789Z, epoch 0"

    page.find("#pause").send_keys(Keys.ENTER)
    service.play(on_the_wire(stream(chirp_frames=(3, 9))), center_frequency_hz=200e6)
    wait_until(lambda: "2 new" in page.text("#tally"))
    assert len(page.rows()) == 1
    page.find("#pause").send_keys(Keys.ENTER)
    page.wait_for_rows(3)
    page.find("#export").send_keys(Keys.TAB)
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


def test_a_pulsars_profile_grows_until_its_span_ends(start_service, page):
    service = start_service(series_config(1024, "period_s = 0.7145\nspan_s = 32"), ANY_PORT, "input.on_overload=wait")
    page.open(service)
    series = (np.random.default_rng(1).standard_normal(32768) + pulsar(32768, 1024, 0.7145, 0.03, 30)).astype("<f4")
    service.send(series[:16384].tobytes())
    wait_until(lambda: "in 16 s so far" in page.text("main"))
    service.send(series[16384:].tobytes())
    wait_until(lambda: page.text(".profile .bar span").endswith("in 32 s"))
    assert page.text(".profile .bar span").startswith("period 714.5 ms, DM 0, S/N 2")
    assert page.find(".profile canvas").size["height"] > 100
    wait_until(lambda: "σ" in page.text("#rows"))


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
    on_the_wire(replica).tofile(folder / f"={MARKUP}.cf32")
    search = f'[[search]]\nname = "echo"\nkind = "replica"\nreplicas = ["={MARKUP}.cf32"]\nthreshold_db = 15\n'
    service = start_service(CONFIG + search, ANY_PORT)
    page.open(service)
    samples = stream(frames=100, chirp_frames=[])
    samples[50_000:50_256] += replica
    service.play(on_the_wire(samples), block=50_000)
    write_config(named)
    service.process.send_signal(signal.SIGHUP)

    assert page.wait_for_rows(1)[0][5].startswith(f"={MARKUP}.cf32")
    page.find("#rows tr").click()
    assert page.numbers()["Replica"] == f"={MARKUP}.cf32"
    with page.download("#export", folder, "*signals.csv").open() as file:
        assert [row["replica"] for row in csv.DictReader(file)] == [f"'={MARKUP}.cf32"], "no spreadsheet runs it"
    page.find("#close").click()
    page.list_detections()
    assert page.wait_for_rows(1)[0][3] == f"={MARKUP}.cf32"
    assert page.find_mark("#waterfall") and page.find_mark("#trials")
    wait_until(lambda: MARKUP in page.find("#events").get_attribute("textContent"))
    assert page.browser.find_elements(By.CSS_SELECTOR, "main img") == []


def test_a_rejections_cause_is_shown_as_text(start_service, page):
    service = start_service(CONFIG, ANY_PORT)
    page.open(service)
    service.send(b"", format=MARKUP)
    wait_until(lambda: MARKUP in page.text("#rejection") and MARKUP in page.text("#diagnoses"))
    wait_until(lambda: (page.text("#state"), page.text("#losses")) == ("Rejecting input", "All rejected"))
    assert page.browser.find_elements(By.CSS_SELECTOR, "p img") == []
    assert not page.find("#packets").is_displayed() and not page.find("#streams").is_displayed()
    service.play(on_the_wire(stream()))
    wait_until(lambda: not page.find("#diagnoses").is_displayed())
    assert MARKUP in page.text("#rejection")


def test_unwell_streams_come_first_and_lead_to_their_packet_counts(start_service, page):
    keys = f'endpoint = "udp://127.0.0.1:*"\nframing = "vita49"\nformat = "ci8"\nsample_rate_hz = {packets.RATE_HZ}\n'
    tables = "".join(f'[[stream]]\nname = "{name}"\n{keys}' for name in ("well", "idle", "junk"))
    service = start_service(tables + CONFIG.split("\n\n")[1], ANY_PORT, "service.silence_s=600")
    port = port_in(service.log)
    ports = {each["name"]: each["endpoint"].rpartition(":")[2] for each in service.wait_for_status()["streams"]}
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for number, values in enumerate(packets.payloads(10)):
            if number != 5:
                sender.sendto(packets.data(number, values), ("127.0.0.1", int(ports["well"])))
            sender.sendto(b"ju", ("127.0.0.1", int(ports["junk"])))
    service.wait_for_status(samples_received=9 * packets.SAMPLES, messages_rejected=10)
    wait_until(lambda: metrics(port)['dechirp_stream_packets_lost_total{stream="well"}'] == 1)
    promtool("check", "metrics", input=get(port, "/metrics").text)

    page.open(service)
    links = ["junk · Rejecting input", "idle · No input", f"well · {packets.SAMPLES:,} samples missed earlier"]
    wait_until(lambda: page.text("#stream-links").split("\n") == links)
    assert (page.text("#stream-name"), page.text("#streams-well")) == ("well", "1 of 3 well")
    assert "Received\n9\nLost\n1\n" in page.text("#packets")

    page.find("#stream-filter").send_keys("ID")
    assert page.text("#stream-links") == "idle · No input"
    page.find("#stream-filter").send_keys(2 * Keys.BACKSPACE, "reject", Keys.ENTER)
    wait_until(lambda: page.browser.title == "dechirp · junk · Rejecting input")
    assert "Malformed\n10\n" in page.text("#packets")
    assert re.fullmatch(r"Last rejection, from 127\.0\.0\.1:\d+: .+", page.text("#rejection"))


def test_the_page_reconnects_to_a_restarted_service(start_service, page):
    first = start_service(CONFIG, ANY_PORT)
    page.open(first)
    page.list_detections()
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
