"""`ray start`, with its three ways of reaching out switched off: `ray_start.py IP OPTIONS`."""

import subprocess
import sys

import ray
from ray.scripts.scripts import main


def without_usage_reports(command, **options):
    """Of the dashboard, only the Jobs API: it is the usage module that reports and asks cloud metadata addresses."""
    if any(word.endswith("dashboard.py") for word in command):
        command = [*command, "--modules-to-load=JobHead,NodeHead"]
    return subprocess.Popen(command, **options)


if __name__ == "__main__":
    ip = sys.argv[1]
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = True  # the variable stays 0, for every other process
    ray._private.services.node_ip_address_from_perspective = lambda *_: ip
    ray._private.services.ConsolePopen = without_usage_reports
    sys.argv[1:2] = ["start", "--block", "--disable-usage-stats", f"--node-ip-address={ip}"]
    main()
