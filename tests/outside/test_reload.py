"""Changing the searches of a running service."""

import json
import os
import signal

import pytest
from harness import PATIENCE_S, ctl
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

SEARCH = CONFIG[CONFIG.index("[[search]]") :]
TWO_SEARCHES = CONFIG + SEARCH.replace('"chirps"', '"more"')
TOPICS = ("detection/", "event/")


def test_reloads_in_mid_stream_lose_no_sample_and_no_signal(start_service):
    service = start_service(CONFIG, "input.buffer_s=10", "input.on_overload=drop", topics=TOPICS)
    chirp_frames = range(3, 240, 5)
    samples = on_the_wire(stream(frames=240, chirp_frames=chirp_frames))
    # Each cut lies inside a chirp, and samples go on arriving while the new searches are built.
    cuts = [0, *(frame * FRAME + 300 for frame in (58, 118, 178)), len(samples)]
    texts = [None, TWO_SEARCHES, CONFIG.replace("max = 4e7", "max = 8e7"), TWO_SEARCHES]
    for number, (text, start, end) in enumerate(zip(texts, cuts, cuts[1:], strict=False)):
        if text:
            service.config.write_text(text)
            service.process.send_signal(signal.SIGHUP)
        for block in range(start, end, 700):
            service.send(samples[block : min(block + 700, end)].tobytes())
        if text:
            service.wait_for_event("reload", number)
    second_epoch = on_the_wire(stream())
    service.send(second_epoch.tobytes(), index=0, end=True)
    status = service.wait_until_drained(len(samples) + len(second_epoch))

    assert (status["samples_dropped"], status["samples_lost"], status["reloads"]) == (0, 0, 3)
    assert_chirps(service.detections("chirps/"), [*chirp_frames, 7])
    assert_chirps([found for found in service.detections("more/") if found["epoch"] == 1])
    assert service.log.count("reloaded") == 3


def test_ctl_waits_for_the_reload_and_set_arguments_still_apply(start_service):
    service = start_service(CONFIG, "search.chirps.threshold_db=40", topics=("detection/", "power/more/"))
    service.config.write_text(TWO_SEARCHES + "[service]\nsilence_s = 9\n[output]\nspectrum_length = 256\n")
    assert ctl("reload").stdout == "reloaded: chirps, more\n"

    service.play(on_the_wire(stream()))
    assert not service.detections("chirps/")
    assert_chirps(service.detections("more/"))
    assert len(service.of("power/more/")) == 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read the configuration"),
        (TWO_SEARCHES.replace("hop =", "hopp ="), 'Did you mean "hop"'),
        (CONFIG + '[[search]]\nname = "slow"\nkind = "dispersion"\ndm = [100]\nfft_length = 4096\n', "fft_length"),
        (CONFIG + '[[search]]\nname = "echo"\nkind = "replica"\nreplicas = ["missing.wav"]\n', "missing.wav"),
        (
            TWO_SEARCHES.replace("cf32_le", "ci8") + "[service]\nrealtime_priority = 5\nsilence_s = 9\n",
            "a change of input.format, service.realtime_priority needs a restart",
        ),
    ],
    ids=["missing", "misspelt", "impossible", "replica", "restart"],
)
def test_a_bad_file_leaves_the_old_searches_running_and_says_why(start_service, text, cause):
    service = start_service(CONFIG, topics=TOPICS)
    service.config.unlink()
    if text:
        service.config.write_text(text)
    assert cause in ctl("reload", "--config", service.config, status=2).stderr
    assert cause in service.wait_for_event("reload_failed")["detail"]
    assert cause in service.log
    assert cause in ctl("status").stdout
    assert service.play(on_the_wire(stream()))["reloads"] == 0
    assert_chirps(service.detections())

    # A default that is now written out is no change.
    service.config.write_text(CONFIG.replace("[input]", "[input]\nchannels = 1"))
    ctl("reload")
    assert "reload_error" not in json.loads(ctl("status", "--json").stdout)["service"]


def test_a_file_that_is_slow_to_read_stalls_neither_the_input_nor_the_exit(start_service, start_cli):
    service = start_service(CONFIG, topics=TOPICS)
    service.config.unlink()
    os.mkfifo(service.config)
    reload = start_cli("ctl", "reload")
    with service.config.open("w") as slow:
        service.play(on_the_wire(stream()))
        assert_chirps(service.detections())
        assert reload.poll() is None
        # This one waits its turn, and reads the file afresh.
        service.process.send_signal(signal.SIGHUP)
        slow.write(TWO_SEARCHES)
    assert reload.communicate(timeout=PATIENCE_S)[0] == "reloaded: chirps, more\n"

    with service.config.open("w"):
        service.process.terminate()
        assert service.process.wait(PATIENCE_S) == 0
