#!/usr/bin/env python3
"""Sends many `astropulse` streams to one dechirpd over TCP in real time, for docs/streams.md.

Each stream has a pulse every two seconds, at a DM of its own. It needs numpy and pyzmq.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
RATE_HZ, CENTER_HZ = 2_500_000, 1420e6
LOOP = 2 * RATE_HZ
DISPERSION_S_HZ2 = 4.148808e15
PULSE_SNR = 100
STREAMS_PER_SENDER = 16
# Streams past this many repeat the samples of the first.
SKIES = 16
Fields = dict[str, Any]


def pulse_index(stream: int) -> int:
    return LOOP // 4 + stream % SKIES * (LOOP // 2 // SKIES)


def sky(stream: int, max_dm: float) -> NDArray[np.int16]:
    """Noise, and an impulse that the cold-plasma law has dispersed."""
    random = np.random.default_rng(stream % SKIES)
    offset_hz = np.fft.fftfreq(LOOP // 4, 1 / RATE_HZ)
    turns = (
        DISPERSION_S_HZ2 * random.uniform(0.2, 0.95) * max_dm * offset_hz**2 / CENTER_HZ**2 / (CENTER_HZ + offset_hz)
    )
    pulse = np.fft.fftshift(np.fft.ifft(np.exp(2j * np.pi * turns))) * (2 * PULSE_SNR) ** 0.5
    samples = random.standard_normal((LOOP, 2), np.float32)
    first = pulse_index(stream) - len(pulse) // 2
    samples[first : first + len(pulse)] += np.stack([pulse.real, pulse.imag], axis=1)
    return np.asarray(np.rint(500 * samples), np.int16)


def send(endpoints: dict[int, str], options: argparse.Namespace, folder: Path, start: Any) -> None:
    with zmq.Context() as context:
        blocks = 1000 * LOOP // RATE_HZ // options.block_ms
        skies = {i: np.fromfile(folder / f"sky{i % SKIES}", np.int16).reshape(blocks, -1) for i in endpoints}
        sockets = {stream: context.socket(zmq.PUSH) for stream in endpoints}
        for stream, endpoint in endpoints.items():
            sockets[stream].connect(endpoint)
        start.wait()
        started = time.monotonic()
        for block in range(options.seconds * 1000 // options.block_ms):
            time.sleep(max(started + block * options.block_ms / 1000 - time.monotonic(), 0))
            for stream, socket in sockets.items():
                socket.send(skies[stream][block % blocks].data)
        late_s = time.monotonic() - started - options.seconds
        if late_s > 0.1:
            print(f"A sender ended {late_s:.1f} s late.", file=sys.stderr)
        for socket in sockets.values():
            socket.send_multipart([b'{"end": true}', b""])
            socket.close()


def configuration(options: argparse.Namespace) -> str:
    head, searches = (ROOT / "config/astropulse.toml").read_text().split("[[search]]")
    keys = head.split("[input]")[1]
    streams = [f'[[stream]]\nname = "{i}"\nendpoint = "tcp://127.0.0.1:*"{keys}' for i in range(options.streams)]
    return "".join(streams) + "[[search]]" + searches


def listen(results: Any, service: "subprocess.Popen[bytes]", samples: int, found: list[Fields]) -> Fields:
    """Returns the first status in which that many samples have been dealt with."""
    while service.poll() is None:
        if not results.poll(1000):
            continue
        topic, text = results.recv_multipart()
        message: Fields = json.loads(text)
        if topic != b"status/":
            found.append(message)
        elif (message["samples_received"], message["samples_pending"]) == (samples, 0):
            return message
    sys.exit("The service has stopped.")


def report(options: argparse.Namespace, status: Fields, found: list[Fields], pid: int) -> Fields:
    near = [each for each in found if abs(each["index"] % LOOP - pulse_index(int(each["stream"]))) < 1000]
    times_found = Counter((each["stream"], each["index"] // LOOP) for each in near)
    figures = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return {
        "streams": options.streams,
        "seconds": options.seconds,
        "planted": options.streams * options.seconds // 2,
        "found_once": sum(times == 1 for times in times_found.values()),
        "other_detections": len(found) - len(near),
        **{key: status[key] for key in ("device", "samples_dropped", "samples_lost", "failovers", "latency_us")},
        "buffer_gb": status["buffer_bytes"] / 1e9,
        "resident_gb": int(figures[21]) * os.sysconf("SC_PAGESIZE") / 1e9,
        "cpu_s": (int(figures[11]) + int(figures[12])) / os.sysconf("SC_CLK_TCK"),
    }


def measure(options: argparse.Namespace, service: "subprocess.Popen[bytes]", output: str, folder: Path) -> Fields:
    started = time.monotonic()
    results: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
    results.connect(output)
    results.subscribe("detection/")
    results.subscribe("status/")
    found: list[Fields] = []
    endpoints = [(i, each["endpoint"]) for i, each in enumerate(listen(results, service, 0, found)["streams"])]
    start_s = time.monotonic() - started
    groups = [dict(endpoints[i : i + STREAMS_PER_SENDER]) for i in range(0, len(endpoints), STREAMS_PER_SENDER)]
    processes = multiprocessing.get_context("spawn")
    start = processes.Barrier(len(groups))
    for group in groups:
        processes.Process(target=send, args=(group, options, folder, start), daemon=True).start()
    status = listen(results, service, options.streams * options.seconds * RATE_HZ, found)
    return report(options, status, found, service.pid) | {"start_s": start_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/release/bin")
    parser.add_argument("--streams", type=int, default=14)
    parser.add_argument("--seconds", type=lambda text: int(text) // 2 * 2, default=300)
    parser.add_argument("--dm", type=float, default=830, help="the search covers this DM, of either sign")
    parser.add_argument("--block-ms", type=int, default=1, choices=[1, 2, 4, 5, 10], help="the length of a message")
    parser.add_argument("--set", action="append", default=[], help="passed to dechirpd")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config, output = Path(folder, "streams.toml"), f"ipc://{folder}/out"
        config.write_text(configuration(options))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda i: sky(i, options.dm).tofile(f"{folder}/sky{i}"), range(min(options.streams, SKIES))))
        keys = [f"output.endpoint={output}", f"search.pulses.dm={{min={-options.dm},max={options.dm}}}", *options.set]
        with subprocess.Popen([options.bin / "dechirpd", "-c", config, *(f"--set={key}" for key in keys)]) as service:
            try:
                print(json.dumps(measure(options, service, output, Path(folder))))
            finally:
                service.terminate()


if __name__ == "__main__":
    main()
