"""Debian's web servers, each sending a small file to wrk."""
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from model import BenchError, Figures, Scenario, Turns, cpu
from processes import (LOAD_CPU, ONE_CPU, PROGRAMS, TIME_LIMIT, TWO_CPUS, Command, Launch, Server, both_ways,
                       running, serving)

CONNECTIONS = 200
TURN_SECONDS = 0.45
BODY = b"hello\n"

# Fills a folder, which has the file in www/, with what the server needs, and gives its command:
# (folder, port, the port of a back end that serves the same file).
Recipe = Callable[[Path, int, int], Command]


def apache(folder: Path, port: int, _backend: int) -> Command:
    (folder / "conf").write_text(f"""
        LoadModule mpm_worker_module /usr/lib/apache2/modules/mod_mpm_worker.so
        LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
        ServerName localhost
        Listen 127.0.0.1:{port}
        User nobody
        Group nogroup
        DefaultRuntimeDir .
        PidFile pid
        ErrorLog /dev/stderr
        DocumentRoot www
        StartServers 10
        MaxSpareThreads 400
    """)
    return ["apache2", "-d", folder, "-f", "conf", "-DFOREGROUND"]


def civetweb(folder: Path, port: int, _backend: int) -> Command:
    return ["civetweb", "-listening_ports", f"127.0.0.1:{port}", "-document_root", folder / "www",
            "-num_threads", CONNECTIONS, "-listen_backlog", 4096, "-enable_keep_alive", "yes"]


def gunicorn(folder: Path, port: int, _backend: int) -> Command:
    (folder / "hello.py").write_text("""
def application(environ, start_response):
    with open("www/hello", "rb") as file:
        body = file.read()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
""")
    return ["gunicorn", "--chdir", folder, "--bind", f"127.0.0.1:{port}", "--threads", 8, "hello"]


def microhttpd(folder: Path, port: int, _backend: int) -> Command:
    return [PROGRAMS / "hello_microhttpd", port, folder / "www/hello"]


def nginx(folder: Path, port: int, _backend: int) -> Command:
    modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{module}_temp_path temp;" for module in modules)
    (folder / "nginx.conf").write_text(f"""
        daemon off;
        master_process off;
        pid nginx.pid;
        events {{ worker_connections 2048; }}
        http {{
            access_log off;
            {temporary}
            server {{ listen 127.0.0.1:{port}; root www; }}
        }}
    """)
    return ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]


def python(folder: Path, port: int, _backend: int) -> Command:
    return ["/usr/bin/python3", "-m", "http.server", "--bind", "127.0.0.1", "--protocol", "HTTP/1.1",
            "--directory", folder / "www", port]


def varnish(folder: Path, port: int, backend: int) -> Command:
    return ["varnishd", "-F", "-j", "none", "-T", "none", "-n", folder / "work", "-a", f"127.0.0.1:{port}",
            "-b", f"127.0.0.1:{backend}", "-s", "malloc,16m", "-p", "vsl_space=4m"]


def webrick(folder: Path, port: int, _backend: int) -> Command:
    return ["ruby", "-rwebrick", "-e", f"""
        WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: {port}, DocumentRoot: ARGV[0], AccessLog: [],
                                MaxClients: 1000, DoNotReverseLookup: true).start
    """, folder / "www"]


def check_reply(server: Server) -> None:
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=TIME_LIMIT)) as connection:
        connection.request("GET", "/hello")
        if connection.getresponse().read() != BODY:
            raise BenchError("wrong bytes in a reply")


def turn(server: Server, cpus: Launch, *options: str) -> Figures:
    """wrk runs for whole seconds unless it is interrupted."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d10", *options, f"http://127.0.0.1:{server.port}/hello"]
    before = server.cpu_seconds_of_group()
    with running(cpus, command, stdout=subprocess.PIPE) as wrk:
        time.sleep(TURN_SECONDS)
        wrk.send_signal(signal.SIGINT)
        report = wrk.communicate(timeout=TIME_LIMIT)[0].decode()
    requests = re.search(r"([1-9]\d*) requests in", report)
    if not requests or "Non-2xx" in report:
        raise BenchError(f"wrk says: {report}")
    server.drain()
    return {"cpu_us": (server.cpu_seconds_of_group() - before) * 1e6 / int(requests[1])}


def turns(recipe: Recipe, launch: Launch) -> Turns:
    shares_cpus = len(launch.cpus) > 1
    # Not in the build directory, which a server that gives up root may be unable to reach.
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        (folder / "www").mkdir()
        (folder / "www/hello").write_bytes(BODY)
        for path in (folder, folder / "www", folder / "www/hello"):
            path.chmod(0o755)
        backend = stack.enter_context(serving(LOAD_CPU, lambda port: nginx(folder, port, 0)))
        server = stack.enter_context(serving(launch, lambda port: recipe(folder, port, backend.port)))
        check_reply(server)
        load = partial(turn, server, TWO_CPUS if shares_cpus else LOAD_CPU)
        load()  # warms up
        yield {}
        while True:
            figures = load()
            if not shares_cpus:
                figures["close_us"] = load("-H", "Connection: close")["cpu_us"]
            check_reply(server)
            yield figures


RECIPES = [apache, civetweb, gunicorn, microhttpd, nginx, python, varnish, webrick]
SCENARIOS = [
    scenario for recipe in RECIPES for scenario in (
        Scenario(f"web-{recipe.__name__}", both_ways(partial(turns, recipe), ONE_CPU),
                 [cpu(), cpu(per="connection", key="close_us")], rounds=7),
        Scenario(f"web-{recipe.__name__}-two-cpus", both_ways(partial(turns, recipe), TWO_CPUS),
                 [cpu()], rounds=7))
]
