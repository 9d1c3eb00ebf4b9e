"""Debian's proxies and memcached, under a load that checks every byte."""
import getpass
from collections.abc import Callable
from pathlib import Path

from model import NATIVE, THREADS, Scenario, Target, Turns, cpu, gain, memory, p99, within
from processes import (LOAD_CPU, PROGRAMS, Command, Launch, both_ways, output_of, require_descriptors,
                       scratch_folder, serving)

MESSAGE_BYTES = 64

# Fills a folder with what the server needs, and gives its command: (folder, port, backend's port).
Recipe = Callable[[Path, int, int], Command]


def microsocks(_folder: Path, port: int, _backend: int) -> Command:
    return ["microsocks", "-i", "127.0.0.1", "-p", port]


def stunnel(folder: Path, port: int, backend: int) -> Command:
    output_of(LOAD_CPU, ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                         "-nodes", "-subj", "/CN=localhost", "-keyout", "key", "-out", "cert"], folder)
    (folder / "conf").write_text(f"""
        foreground = yes
        syslog = no
        debug = err
        [echo]
        accept = 127.0.0.1:{port}
        connect = 127.0.0.1:{backend}
        cert = {folder}/cert
        key = {folder}/key
    """)
    return ["stunnel4", folder / "conf"]


def memcached(_folder: Path, port: int, _backend: int) -> Command:
    return ["memcached", "-l", "127.0.0.1", "-p", port, "-U", 0, "-u", getpass.getuser(), "-t", 4, "-c", 2048]


def echo_backend(port: int) -> Command:
    return [PROGRAMS / "echo_epoll", port]


def real_server(name: str, recipe: Recipe, mode: str, connections: int, *targets: Target,
                rounds: int = 25) -> Scenario:
    def turns(launch: Launch) -> Turns:
        require_descriptors(4 * connections)
        with scratch_folder() as folder, serving(LOAD_CPU, echo_backend) as backend:
            with serving(launch, lambda port: recipe(folder, port, backend.port)) as server:
                yield from server.slices(mode, connections, MESSAGE_BYTES, backend.port)

    return Scenario(name, both_ways(turns), [cpu(*targets), p99(), memory(), THREADS], rounds)


SCENARIOS = [
    real_server("microsocks", microsocks, "socks", 2000, gain(2), rounds=11),
    real_server("stunnel", stunnel, "tls", 2000, gain(2), rounds=11),
    real_server("memcached", memcached, "memcached", 200, within(1.03, NATIVE)),
]
