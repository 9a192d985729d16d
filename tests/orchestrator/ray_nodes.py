"""A Ray cluster on loopback, run as a script. Each line of input adds or kills a node, and is answered when done."""

import json
import os
import signal
import sys
import time
from contextlib import suppress

from ray.cluster_utils import Cluster


def kill(cluster, only_training):
    """Without warning, as a machine is lost: the node's own process, and every worker that it started."""
    import psutil  # Ray brings it

    for node in list(cluster.worker_nodes):
        raylet, titles = psutil.Process(node.all_processes["raylet"][0].process.pid), {}
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                titles[process] = " ".join(process.cmdline())
        if not only_training or any(title.startswith("ray::ImplicitFunc") for title in titles.values()):
            for process in titles:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            cluster.remove_node(node, allow_graceful=False)
    while sum(node["Alive"] for node in cluster.global_state.node_table()) > 1 + len(cluster.worker_nodes):
        time.sleep(0.1)


def main(dashboard_port):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ports = {"dashboard_agent_listen_port": 0, "num_cpus": 0}
    head = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": dashboard_port}
    head["_system_config"] = {"health_check_initial_delay_ms": 1000, "health_check_period_ms": 500}
    cluster = Cluster(initialize_head=True, head_node_args=head | ports)
    try:
        print(f"address {cluster.address}", flush=True)
        for number, line in enumerate(sys.stdin):
            verb, options = json.loads(line)
            if verb == "add":
                # In the head's folder, a node would unpack a job's code over the copy that the driver is running in.
                cluster.add_node(**ports | options, temp_dir=os.path.abspath(str(number)))
            else:
                kill(cluster, **options)
            print(f"done {number}.", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]))
