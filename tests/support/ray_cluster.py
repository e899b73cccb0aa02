"""A real one-node Ray cluster that talks to nothing but loopback."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

_HEAD = """
import sys, ray
context = ray.init(
    "local", num_cpus=2, include_dashboard=False, object_store_memory=80 * 2**20,
    logging_level="error", _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@contextmanager
def ray_cluster():
    """Yields its address, the environment for joining it, and its first process."""
    # A short path, because Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks cloud metadata services where it is, even with reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means loopback only
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [sys.executable, "-c", _HEAD, home]
        with subprocess.Popen(command, env=environment, text=True, **pipes) as head:
            yield head.stdout.readline().strip(), environment, psutil.Process(head.pid)
