"""Sends the indices [start, end) of a looped file of ci16 in real time, in blocks of uneven lengths, then `end`."""

import argparse
import json
import mmap
import random
import time

import zmq

SAMPLE_BYTES = 4


def send(path: str, endpoint: str, lead: int, start: int, end: int, rate_hz: float, mean_block: int) -> None:
    with open(path, "rb") as file:
        loop = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    loop_samples = len(loop) // SAMPLE_BYTES
    lengths = random.Random(start)
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.connect(endpoint)
        started = time.monotonic()
        index = start
        while index < end:
            place = (index + lead) % loop_samples
            length = min(lengths.randint(1, 2 * mean_block - 1), end - index, loop_samples - place)
            time.sleep(max(0, started + (index + length - start) / rate_hz - time.monotonic()))
            socket.send(json.dumps({"index": index, "end": index + length == end}).encode(), zmq.SNDMORE)
            socket.send(loop[SAMPLE_BYTES * place : SAMPLE_BYTES * (place + length)], copy=False)
            index += length


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in send.__annotations__.items():
        if name != "return":
            parser.add_argument(name, type=kind)
    send(**vars(parser.parse_args()))
