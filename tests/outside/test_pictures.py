"""/picture and /samples.sigmf, which the live page makes of the samples that the service holds for it."""

import io
import json
import tarfile

import numpy as np
import pytest
from harness import wait_until
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, on_the_wire, stream
from spectra_files import BURST_INPUT, burst
from web import ANY_PORT, get, port_in

INPUT = CONFIG.partition("[[search]]")[0]
WHOLE_BAND = {"low_hz": CENTER_HZ - RATE_HZ / 2, "high_hz": CENTER_HZ + RATE_HZ / 2, "columns": 1024, "rows": 512}


def ask(service, route, **keys):
    target = route + "?" + "&".join(f"{key}={value}" for key, value in ({"epoch": 0} | keys).items())
    return wait_until(lambda: (answer := get(port_in(service.log), target)).status != 503 and answer)


def picture(service, **keys):
    """The times and frequencies of the cells' centres, and their dB as [column, row]."""
    answer = ask(service, "/picture", **WHOLE_BAND | keys)
    assert answer.status == 200, answer.text
    line, _, cells = answer.body.partition(b"\n")
    header = json.loads(line)
    levels = np.frombuffer(cells, "<i2").reshape(-1, header["rows"])
    time_s = header["start_s"] + (np.arange(len(levels)) + 0.5) * header["column_s"]
    hz = header["low_hz"] + (np.arange(header["rows"]) + 0.5) * header["row_hz"]
    return time_s, hz, np.where(levels == -32768, np.nan, levels / 100)


def peak_of(time_s, hz, level_db):
    column, row = np.unravel_index(np.nanargmax(level_db), level_db.shape)
    return time_s[column], hz[row], level_db[column, row]


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_picture_is_the_short_time_transform_of_both_inputs_and_shows_a_gap(start_service, sideband):
    service = start_service(INPUT, ANY_PORT, f"input.sideband={sideband}", "input.channels=2", "input.format=ci16_le")
    wire = on_the_wire(stream(frames=40), "ci16_le").reshape(-1, 2, 2)
    service.send(wire[:3001].tobytes(), index=0)
    service.send(wire[3001:9000].tobytes())
    service.send(wire[10_000:].tobytes(), index=10_000, end=True)
    service.wait_until_drained(len(wire) - 1000)

    time_s, hz, level_db = picture(service, first=2000, end=10_192, frame=64, rows=64)
    assert np.array_equal(hz, CENTER_HZ + np.arange(-32, 32) * RATE_HZ / 64)
    assert np.isnan(level_db[(time_s > 0.00901) & (time_s < 0.00999)]).all()
    sky = wire @ [1, 1j if sideband == "upper" else -1j]
    window = np.sin(np.pi * (np.arange(64) + 0.5) / 64) ** 2
    for column in range(0, 700, 7):
        frame = sky[round(time_s[column] * RATE_HZ) - 32 :][:64]
        power = np.mean(abs(np.fft.fft(frame.T * window)) ** 2, axis=0) / np.sum(window**2)
        assert level_db[column] == pytest.approx(10 * np.log10(np.fft.fftshift(power)), abs=0.01)


def test_a_path_gathers_a_chirp_and_a_dm_gathers_a_pulse(start_service):
    service = start_service(INPUT, ANY_PORT)
    samples = stream(frames=64)
    # From the delay law: at each moment the pulse has the frequency that arrives then.
    delay_s = np.arange(-8000, 8000) / RATE_HZ
    offset_hz = (delay_s / (1e12 / 2.41e-4 * 2) + CENTER_HZ**-2) ** -0.5 - CENTER_HZ
    samples[32_000:48_000] += 0.4 * np.exp(2j * np.pi * np.cumsum(offset_hz) / RATE_HZ) * (abs(offset_hz) < 5e5)
    service.play(on_the_wire(samples))

    middle_s = 7.5 * FRAME / RATE_HZ
    path = ",".join(f"{middle_s + t},{CENTER_HZ + CHIRP_OFFSET_HZ + CHIRP_RATE * t}" for t in (0, 1e-4))
    around = {"first": 5 * FRAME, "end": 10 * FRAME, "frame": FRAME}
    time_s, hz, level_db = peak_of(*picture(service, **around, low_hz=-3e4, high_hz=3e4, path=path))
    # Hann's window costs 1.8 dB of the 24.
    assert (time_s, hz, level_db) == (
        pytest.approx(middle_s, abs=2e-4),
        pytest.approx(0, abs=300),
        pytest.approx(22.3, abs=1),
    )
    assert peak_of(*picture(service, **around))[2] < level_db - 4

    time_s, _, level_db = picture(service, first=39_800, end=40_200, frame=16, rows=4, dm=2, reference_hz=CENTER_HZ)
    assert time_s[level_db.argmax(axis=0)] == pytest.approx(0.04, abs=3e-6)
    assert level_db.max(axis=0).min() > np.median(level_db) + 20


def test_spectra_are_shown_as_they_are_or_dedispersed(start_service):
    service = start_service(BURST_INPUT, ANY_PORT)
    powers = burst()
    service.play(powers)
    band = {"low_hz": 1246e6, "high_hz": 1502e6}
    time_s, hz, level_db = picture(service, first=2000, end=2100, **band)
    assert np.array_equal(hz, 1248e6 + 4e6 * np.arange(64))
    assert level_db == pytest.approx(10 * np.log10(powers[2000:2100, 0, ::-1].astype(float)), abs=0.01)

    time_s, _, level_db = picture(
        service, first=1900, end=2100, columns=50, rows=4, dm=300, reference_hz=1500e6, **band
    )
    assert time_s[level_db.argmax(axis=0)] == pytest.approx(2.002)
    # A path that falls by a channel in each spectrum shears the picture by as much.
    _, _, level_db = picture(service, first=0, end=64, low_hz=-1, high_hz=1, path="0.0005,1500e6,0.0015,1496e6")
    assert level_db[:, 0] == pytest.approx(10 * np.log10(np.diagonal(powers[:64, 0]).astype(float)), abs=0.01)


def test_memory_keeps_the_latest_samples_those_of_signals_and_those_that_were_looked_at(start_service):
    service = start_service(CONFIG, ANY_PORT, "http.memory_mb=4", "input.format=ci8", topics=("signal/",))
    service.play(on_the_wire(stream(frames=800, chirp_frames=[100]), "ci8"), block=10_000)

    def status(epoch, frame):
        return ask(service, "/picture", epoch=epoch, first=frame * FRAME, end=(frame + 1) * FRAME, **WHOLE_BAND).status

    assert status(0, 400) == 200
    service.play(on_the_wire(stream(frames=1200, chirp_frames=[]), "ci8"), block=10_000)
    assert [status(0, 100), status(0, 400), status(0, 700), status(1, 0), status(1, 1199)] == [200, 200, 410, 410, 200]


def test_bad_requests_are_refused_with_their_reason(start_service):
    service = start_service(INPUT, ANY_PORT)
    service.play(on_the_wire(stream()))
    for keys, reason in [
        ({"first": "x"}, "first takes only numbers"),
        ({"first": 5000}, "end must be a whole number from 5001"),
        ({"end": 2**40}, "the limit is 16777216"),
        ({"rows": 0}, "rows must be a whole number from 1 to 512"),
        ({"low_hz": "nan"}, "low_hz takes only numbers"),
        ({"low_hz": 1e9}, "high_hz must be above low_hz"),
        ({"low_hz": 0, "high_hz": 1}, "outside the input's band"),
        ({"path": "1,2,1,3"}, "in order of time"),
        ({"dm": 1}, "A DM needs frequencies"),
        ({"dm": 1e9, "reference_hz": 1e8}, "the limit is 4194304"),
    ]:
        answer = ask(service, "/picture", **{"first": 0, "end": 4000} | WHOLE_BAND | keys)
        assert (answer.status, reason in answer.text) == (400, True), answer.text
    assert "Add a [dump] table" in ask(service, "/samples.sigmf", first=0, end=100).text

    too_fast = start_service(INPUT, ANY_PORT, "http.memory_mb=15")
    assert "Raise http.memory_mb" in ask(too_fast, "/picture", first=0, end=100, **WHOLE_BAND).text


def test_a_download_has_the_samples_and_what_was_found_but_not_the_configuration(start_service):
    service = start_service(CONFIG + '[dump]  # private\nfolder = "dumps"\nsearches = []\n', ANY_PORT)
    wire = on_the_wire(stream(frames=400))
    service.play(wire, block=30_000)
    with tarfile.open(fileobj=io.BytesIO(ask(service, "/samples.sigmf", first=77, end=10**6).body)) as archive:
        meta, data = (
            archive.extractfile(f"samples_0_77/samples_0_77.sigmf-{part}").read() for part in ("meta", "data")
        )
    assert data == wire[77:].tobytes()
    assert b"private" not in meta
    assert {note["core:sample_start"] for note in json.loads(meta)["annotations"]} == {7 * FRAME - 77}
    assert "at most 8000000 samples" in ask(service, "/samples.sigmf", first=0, end=10**7).text
