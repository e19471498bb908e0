"""Runs a script on several ranks as torchrun does, but forks them from a process that has imported PyTorch already.

Importing it takes longer than most of these scripts. The tutorial's tests use torchrun itself.
"""

import multiprocessing
import multiprocessing.connection
import os
import runpy
import socket
import sys
import tempfile
from pathlib import Path

import torch.distributed as dist

# Only a hang takes this long.
PATIENCE = 400
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch", "torch._dynamo"])


def run_rank(command, environment, log):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(f"{log}.{descriptor}", os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv = command
    sys.path.insert(0, str(Path(command[0]).parent))
    runpy.run_path(command[0], run_name="__main__")


def wait_for(ranks):
    """Whether all succeed. It does not wait for the others once one has failed."""
    while running := [rank.sentinel for rank in ranks if rank.exitcode is None]:
        if any(rank.exitcode for rank in ranks):
            break
        assert multiprocessing.connection.wait(running, PATIENCE), "the ranks hang"
    return all(rank.exitcode == 0 for rank in ranks)


def run(*command, variables=({},), succeeds=True):
    """Runs one process for each set of variables, and returns their standard output."""
    with tempfile.TemporaryDirectory() as folder:
        output, errors, ranks = Path(folder, "log.1"), Path(folder, "log.2"), []
        output.touch()
        errors.touch()
        try:
            for own in variables:
                arguments = list(map(str, command)), os.environ | own, Path(folder, "log")
                process = CONTEXT.Process(target=run_rank, args=arguments)
                process.start()
                ranks.append(process)
            assert wait_for(ranks) == succeeds
        finally:
            for process in ranks:
                process.kill()
                process.join()
            print(output.read_text(), errors.read_text())
        return output.read_text()


def launch(world, *command, succeeds=True):
    """Runs `world` ranks, and returns their standard output."""
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = dist.TCPStore(host, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    common = {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "GROUP_RANK": "0",
        "LOCAL_WORLD_SIZE": str(world),
        "MASTER_ADDR": host,
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_RESTART_COUNT": "0",
        "TORCHELASTIC_RUN_ID": "test",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "WORLD_SIZE": str(world),
    }
    variables = [common | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(world)]
    return run(*command, variables=variables, succeeds=succeeds)
