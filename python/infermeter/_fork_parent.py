"""Imports PyTorch once, and forks a worker whenever the program asks for one."""

import mmap
import os
import random
import select
import socket
import struct
import sys

# The program speaks to this process, and then to each worker, on this descriptor.
_CHANNEL = 3
_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"

_padding: list[object] = []


def _is_safe_to_fork() -> bool:
    """A fork keeps only the calling thread, and CUDA does not survive one. CUDA starts a thread."""
    # OpenBLAS ends its threads at the first fork, and starts them again on demand.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) == 1


def _vary_layout() -> None:
    """Moves what a worker allocates, which would otherwise lie at the same place in every fork."""
    draw = random.SystemRandom()
    sizes = random.Random(draw.random())
    _padding.append(mmap.mmap(-1, mmap.PAGESIZE * draw.randint(1, 512), flags=mmap.MAP_PRIVATE))
    # Python keeps small objects in pools by their size, and leaves the larger ones to malloc.
    for limit, count in ((512, 4000), (8192, 100), (65536, 8)):
        _padding.extend(bytes(sizes.randrange(limit)) for _ in range(draw.randrange(count)))


def _fork_worker() -> int:
    """Returns the worker's number once its go-between has ended, and zero in the worker."""
    reading, writing = os.pipe()
    if (go_between := os.fork()) == 0:
        if worker := os.fork():
            os.setpgid(worker, worker)
            os.write(writing, str(worker).encode())
            os._exit(0)
        number = 0
    else:
        os.waitpid(go_between, 0)
        os.set_blocking(reading, False)
        number = int(os.read(reading, 20))
    os.close(reading)
    os.close(writing)
    return number


def become_worker(zoo: str, compile_mode: str) -> None:
    """Returns only in a forked worker. If this process ends, workers are started one by one."""
    from ._adapters.torch_backend import preload

    # Some modules ask, as they are imported, whether there is a GPU. NVML answers without CUDA.
    was_set = _ASK_NVML in os.environ
    os.environ.setdefault(_ASK_NVML, "1")
    preload(zoo, compile_mode)
    if not was_set:
        del os.environ[_ASK_NVML]
    if not _is_safe_to_fork():
        sys.exit("infermeter: these imports start threads or CUDA, so workers are not forked")
    program = socket.socket(fileno=_CHANNEL)
    number = os.getpid()
    while number:
        program.sendall(struct.pack("i", number))
        request, descriptors, _, _ = socket.recv_fds(program, 1, 2)
        if not request:
            os._exit(0)
        output, channel = descriptors
        if (number := _fork_worker()) == 0:
            for source, target in ((output, 1), (output, 2), (channel, program.detach())):
                os.dup2(source, target)
        os.close(output)
        os.close(channel)
    _vary_layout()
    # The first request comes after the program has adopted this process.
    select.select([_CHANNEL], [], [])
