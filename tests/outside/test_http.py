"""/metrics, /healthz, /status, the alert rules and the demo's page. test_page.py has the page itself."""

import contextlib
import json
import re
import signal
import socket
import subprocess

from harness import ROOT, run, set_arguments, wait_until
from signals import CONFIG, FRAME, on_the_wire, stream
from web import ANY_PORT, get, metrics, open_stream, port_in


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_and_status_agree_with_what_was_sent(start_service):
    service = start_service(CONFIG, ANY_PORT)
    port = port_in(service.log)
    wait_until(lambda: get(port, "/healthz").text == "ok\n")
    samples = on_the_wire(stream())
    service.send(samples[: 10 * FRAME].tobytes(), index=0)
    service.send(b"odd")
    service.send(samples[11 * FRAME :].tobytes(), index=11 * FRAME, end=True)
    published = service.wait_until_drained(19 * FRAME)
    wait_until(lambda: metrics(port)["dechirp_samples_processed_total"] == 19 * FRAME)

    status = json.loads(get(port, "/status").text)
    assert status.keys() == published.keys()
    assert status["samples_received"] == 19 * FRAME

    scrape = get(port, "/metrics")
    assert scrape.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    promtool("check", "metrics", input=scrape.text)
    values = metrics(port)
    assert values["dechirp_samples_received_total"] == 19 * FRAME
    assert values["dechirp_samples_lost_total"] == FRAME
    assert values["dechirp_messages_rejected_total"] == 1
    assert values['dechirp_detections_total{search="chirps"}'] == 1
    buckets = [value for name, value in values.items() if name.startswith("dechirp_latency_seconds_bucket")]
    assert buckets == sorted(buckets)
    assert buckets[-1] == values["dechirp_latency_seconds_count"] > 0
    assert 0 < values["dechirp_latency_seconds_sum"] / buckets[-1] <= 1.001e-6 * status["latency_us"]["max"]

    alerted = set(re.findall(r"dechirp_\w+", (ROOT / "monitoring/alerts.yml").read_text()))
    assert alerted <= {name.partition("{")[0] for name in values}


def test_the_alert_rules_fire_when_they_should():
    promtool("check", "rules", ROOT / "monitoring/alerts.yml")
    promtool("test", "rules", ROOT / "monitoring/alerts_test.yml")


def test_it_is_read_only_guards_its_names_and_limits_its_pages(start_service):
    port = port_in(start_service(CONFIG, ANY_PORT, "http.allowed_hosts=radio.example", "http.max_clients=1").log)
    wait_until(lambda: get(port, "/healthz").status == 200)
    assert "default-src 'none'" in get(port, "/").headers["Content-Security-Policy"]
    assert get(port, "/status", Host="radio.example").status == 200
    assert get(port, "/status", Host="other.example").status == 403
    assert get(port, "/stream", Origin="http://other.example").status == 403
    for path in ("/picture", "/samples.sigmf"):
        assert "other sites" in get(port, path, **{"Sec-Fetch-Site": "cross-site"}).text
    assert get(port, "/status", method="POST").status == 405
    assert get(port, "/../CMakeLists.txt").status == 404
    with open_stream(port):
        assert get(port, "/stream").status == 503
        assert get(port, "/healthz").status == 200
        assert metrics(port)["dechirp_http_pages"] == 1
    wait_until(lambda: metrics(port)["dechirp_http_pages"] == 0)


def test_an_open_page_does_not_hold_up_a_stop(start_service):
    service = start_service(CONFIG, ANY_PORT)
    with open_stream(port_in(service.log)):
        service.process.terminate()
        assert service.process.wait() == 0


def test_a_taken_port_is_named(write_config, folder):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        overrides = [f"http.listen={address}", f"input.endpoint=ipc://{folder}/i", f"output.endpoint=ipc://{folder}/o"]
        done = run("dechirpd", "--config", write_config(CONFIG), *set_arguments(overrides), status=1)
    assert f"cannot listen on {address}" in done.stderr


def test_the_demo_serves_its_page_until_it_is_stopped_though_its_port_is_taken(start_cli):
    with contextlib.ExitStack() as stack:
        # If another program has the port, that does as well.
        with contextlib.suppress(OSError):
            stack.enter_context(socket.create_server(("127.0.0.1", 5552)))
        demo = start_cli("demo", "--forever", "--duration", 1, *set_arguments([]))
        port = port_in(next(line for line in demo.stdout if "Live page" in line))
    assert "<title>dechirp</title>" in get(port, "/").text
    # After two lines of heading come more signals than one second holds.
    assert len([line for line, _ in zip(demo.stdout, range(6), strict=False) if " at sample " in line]) == 4
    demo.send_signal(signal.SIGINT)
    assert demo.wait() == 0
