"""Keeps a Ray cluster of two loopback nodes up until its standard input closes. It prints how to reach it.

Its arguments are a temporary folder and the second node's address.
"""

import json
import sys
from unittest import mock

from towtank.actors.connect import sealed_off

if __name__ == "__main__":
    # Without the patch, Ray would note this cluster as the machine's current one.
    with sealed_off(), mock.patch("ray._private.utils.write_ray_address"):
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            common = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 100 * 2**20}
            head = cluster.add_node(
                node_ip_address="127.0.0.1", include_dashboard=False, temp_dir=sys.argv[1], **common
            )
            second = cluster.add_node(node_ip_address=sys.argv[2], **common)
            raylets = [node.all_processes["raylet"][0].process.pid for node in (head, second)]
            print(json.dumps({"address": cluster.address, "raylets": raylets}), flush=True)
            sys.stdin.read()
        finally:
            cluster.shutdown()
