"""Searches recordings on Dask workers that Slurm starts, each with one GPU, and prints what they find as JSON lines."""

import argparse
import json

import dechirp.cluster
from dask_jobqueue.slurm import SLURMCluster
from distributed import Client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", required=True)
    parser.add_argument("--folder", required=True, help="keeps the finished shards, from which a later run resumes")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--shards", type=int, help="of each recording; by default enough for every worker")
    parser.add_argument("--host", default="127.0.0.1", help="this machine's address, as the workers reach it")
    parser.add_argument("--memory", default="16GB", help="for each worker")
    parser.add_argument("recordings", nargs="+")
    options = parser.parse_args()

    # Whoever can reach Dask's ports can run code as you, so only a trusted network will do for --host.
    is_local = options.host == "127.0.0.1"
    cluster = SLURMCluster(
        cores=1,
        processes=1,
        job_cpu=2,
        memory=options.memory,
        walltime="01:00:00",
        job_extra_directives=["--gres=gpu:1"],
        log_directory=f"{options.folder}/logs",
        scheduler_options={"host": options.host, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address=127.0.0.1:0", *["--host=127.0.0.1"] * is_local],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=options.workers)
        # The jobs may still be queued, so the workers that have arrived are no guide.
        shards = options.shards or -(-options.workers // len(options.recordings))
        found = dechirp.cluster.search(options.recordings, options.config, client, shards=shards, folder=options.folder)
    for recording, detections in found.items():
        for detection in detections:
            print(json.dumps({"recording": str(recording), **detection.fields}))


if __name__ == "__main__":
    main()
