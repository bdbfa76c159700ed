"""Runs real GNU Radio flowgraphs for the tests, under the system's Python, one for each line of JSON on stdin.

A flowgraph idles on noise, since a PUB sink cannot tell when it has a subscriber. The next line makes it print the
sample that it has reached and play its file from there, and the line after that ends it.
"""

import functools
import json
import sys
import threading

import numpy as np
import pmt
from gnuradio import gr, zeromq

FRAME = 1024


def to_pmt(key, value):
    if key == "rx_time":
        return pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
    if key == "arrays":
        kinds = ("u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64", "f32", "f64", "c32", "c64")
        arrays = [getattr(pmt, f"make_{kind}vector")(value, 1) for kind in kinds]
        return functools.reduce(pmt.list_add, arrays, pmt.PMT_NIL)
    if key == "others":
        return pmt.make_tuple(pmt.from_complex(1j), pmt.cons(pmt.PMT_T, pmt.PMT_NIL), pmt.from_long(2**40))
    return pmt.to_pmt(value)


class Source(gr.sync_block):
    def __init__(self, samples, tags, vlen):
        super().__init__("source", None, [(np.complex64, vlen) if vlen > 1 else np.complex64])
        self.set_output_multiple(FRAME // vlen)
        self.samples, self.tags, self.vlen = samples, tags, vlen
        self.go = threading.Event()
        self.played = 0

    def work(self, _, outputs):
        out = outputs[0].reshape(-1)
        if not self.go.wait(0.01):
            out[:FRAME] = np.random.default_rng().normal(scale=0.5**0.5, size=(FRAME, 2)) @ [1, 1j]
            return FRAME // self.vlen
        start = self.nitems_written(0) * self.vlen - self.played
        if self.played == 0:
            print(start, flush=True)
        part = self.samples[self.played : self.played + len(out)]
        out[: len(part)] = part
        for sample, key, value in self.tags:
            if self.played <= sample < self.played + len(part):
                self.add_item_tag(0, (start + sample) // self.vlen, pmt.intern(key), to_pmt(key, value))
        self.played += len(part)
        return len(part) // self.vlen or -1


def run(file, endpoint, sink, key, pass_tags, vlen, tags):
    source = Source(np.fromfile(file, np.complex64), tags, vlen)
    arguments = (gr.sizeof_gr_complex, vlen, endpoint, 100, pass_tags, -1)
    out = zeromq.pub_sink(*arguments, key) if sink == "pub" else zeromq.push_sink(*arguments)
    graph = gr.top_block()
    graph.connect(source, out)
    graph.start()
    sys.stdin.readline()
    source.go.set()
    sys.stdin.readline()
    graph.stop()
    graph.wait()


if __name__ == "__main__":
    while line := sys.stdin.readline():
        run(**json.loads(line))
