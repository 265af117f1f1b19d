"""Who can use a run's cluster. Each test starts its own, on loopback."""

import subprocess
import sys

import pytest

# In a process of its own, since the workers are forked before there is a thread.
CODE = """
import asyncio, pathlib, sys
from distributed import Security
from distributed.core import rpc
from tornado.httpclient import AsyncHTTPClient
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution.cluster import connect
from gpexp.pipeline.execution.local_workers import LocalWorkers

async def answers(address, keys, wait=1):
    assert "://127.0.0.1:" in address
    try:
        async with rpc(address, connection_args=keys.get_connection_args("client"), timeout=wait) as server:
            return bool(await server.identity())
    except (OSError, RuntimeError):
        return False

async def main(workers, scratch):
    without = Security(require_encryption=False)
    async with connect(DaskSettings("local", 60), workers, scratch, asyncio.Event(), print) as submitter:
        ours, others = submitter.client.security, Security.temporary()
        others.tls_ca_file = ours.tls_ca_file  # it trusts the run, so that the refusal is the run's
        info = await submitter.client.scheduler.identity()
        for address, server in {info["address"]: info, **info["workers"]}.items():
            found = [await answers(address, ours, 60)]
            found += [await answers(address, others), await answers(address.replace("tls", "tcp"), without)]
            for page in ("health", "metrics", "info/main/workers.html"):
                url = f"http://127.0.0.1:{server['services']['dashboard']}/{page}"
                found.append((await AsyncHTTPClient().fetch(url, raise_error=False)).code)
            print(*found)
        print([file for file in scratch.rglob("*") if file.is_file() and b"PRIVATE" in file.read_bytes()])
        workers.stop()

scratch = pathlib.Path(sys.argv[1])
asyncio.run(main(LocalWorkers(1, scratch), scratch))
"""


@pytest.mark.slow
def test_a_local_scheduler_and_its_workers_answer_only_to_the_runs_key_and_have_no_pages(tmp_path):
    done = subprocess.run([sys.executable, "-c", CODE, tmp_path], capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == ["True False False 404 404 404"] * 2 + ["[]"], done.stderr
