"""Keep a Dask cluster on SLURM until Ctrl-C, for `evolab ... --scheduler ADDRESS`. It needs dask-jobqueue.

python slurm.py --interface ib0 --queue short --jobs 4
"""

import argparse
import contextlib
import time

from dask_jobqueue import SLURMCluster

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--interface", required=True, help="the network that this machine shares with the nodes")
parser.add_argument("--queue", help="SLURM's partition")
parser.add_argument("--jobs", type=int, default=4, help="how many SLURM jobs to submit")
parser.add_argument("--cores", type=int, default=8, help="of each job")
parser.add_argument("--walltime", default="02:00:00", help="of each job")
given = parser.parse_args()

with (
    SLURMCluster(
        queue=given.queue,
        cores=given.cores,
        processes=given.cores,  # One thread each: a tuner's own steps are Python.
        memory=f"{2 * given.cores}GB",
        walltime=given.walltime,
        interface=given.interface,
        # Dask's status pages would otherwise be open to every network, with no login.
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
    ) as cluster,
    contextlib.suppress(KeyboardInterrupt),
):
    print(cluster.job_script())
    cluster.scale(jobs=given.jobs)
    print(f"--scheduler {cluster.scheduler_address}", flush=True)
    while True:
        time.sleep(3600)
