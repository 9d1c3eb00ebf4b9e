"""The tables of docs/performance.md, each of which stands between two comments there, and its chart."""
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from model import NATIVE, SHIM, BenchError, Result
from report import number, rivals_of, table_row

DOCS = Path(__file__).parents[2] / "docs"
Results = Mapping[str, Result]

WEB_SERVERS = {
    "civetweb": ("civetweb", "a pool of threads"),
    "microhttpd": ("libmicrohttpd", "a thread per connection"),
    "varnish": ("Varnish", "a pool of threads"),
    "python": ("Python's http.server", "a thread per connection"),
    "apache": ("Apache, worker MPM", "processes of 25 threads"),
    "webrick": ("WEBrick", "a thread per connection"),
    "gunicorn": ("gunicorn, gthread", "epoll and 8 threads"),
    "nginx": ("nginx", "an event loop"),
}
# A column's title, the end of its scenario's name, and its figure.
WEB_LOADS = [("Keep-alive", "", "cpu_us"), ("A connection each", "", "close_us"),
             ("Keep-alive, two CPUs", "-two-cpus", "cpu_us")]


def web_gains(results: Results, server: str) -> list[float]:
    return [results[f"web-{server}{end}"].samples(key).ratio(NATIVE, SHIM) for _, end, key in WEB_LOADS]


def web_table(results: Results) -> Iterator[str]:
    yield table_row("Server", "Built on", "Native µs", "coshim µs", *(title for title, _, _ in WEB_LOADS))
    yield "|---|---|" + "--:|" * (2 + len(WEB_LOADS))
    for server, words in WEB_SERVERS.items():
        samples = results[f"web-{server}"].samples("cpu_us")
        yield table_row(*words, number(samples.of(NATIVE)), number(samples.of(SHIM)),
                        *(f"{gain:.2f}x" for gain in web_gains(results, server)))
    columns = zip(*(web_gains(results, server) for server in WEB_SERVERS))
    yield table_row("Geometric mean", "", "", "", *(f"{geometric_mean(column):.2f}x" for column in columns))


@dataclass(frozen=True)
class Table:
    scenarios: list[str]
    lines: Callable[[Results], Iterator[str]]


def measures(*rows: tuple[str, str, str]) -> Table:
    """A row is a scenario, one of its figures, and the words for it."""

    def lines(results: Results) -> Iterator[str]:
        has_rivals = any(rivals_of(results[name], key) for name, key, _ in rows)
        yield table_row("Work", "Measure", "Native", "coshim", "Gain", *["Others"] * has_rivals)
        yield "|---|---|--:|--:|--:|" + "---|" * has_rivals
        for name, key, words in rows:
            samples = results[name].samples(key)
            label = next(each.label for each in results[name].scenario.measures if each.key == key)
            gain = f"{samples.ratio(NATIVE, SHIM):.2f}x"
            yield table_row(words, label, number(samples.of(NATIVE)), number(samples.of(SHIM)),
                            gain, *[rivals_of(results[name], key)] * has_rivals)

    return Table([name for name, _, _ in rows], lines)


def memory(*rows: tuple[str, str]) -> Table:
    def lines(results: Results) -> Iterator[str]:
        yield table_row("Server", "Native: process", "Native: kernel", "coshim: process", "coshim: kernel",
                        "Gain")
        yield "|---|" + "--:|" * 5
        for name, words in rows:
            whole, kernel = results[name].samples("kib"), results[name].samples("kernel_kib")
            parts = [part for who in (NATIVE, SHIM)
                     for part in (whole.of(who) - kernel.of(who), kernel.of(who))]
            yield table_row(words, *(f"{part:.1f}" for part in parts), f"{whole.ratio(NATIVE, SHIM):.1f}x")

    return Table([name for name, _ in rows], lines)


TABLES = {
    "web": Table([f"web-{server}{end}" for server in WEB_SERVERS for _, end, _ in WEB_LOADS], web_table),
    "servers": measures(
        ("microsocks", "cpu_us", "microsocks, 2,000 connections"),
        ("microsocks", "p99_ms", "The same"),
        ("stunnel", "cpu_us", "stunnel, 2,000 connections"),
        ("stunnel", "p99_ms", "The same"),
        ("mariadb-point-select", "cpu_us", "MariaDB's point selects, 1,000 clients"),
        ("memcached", "cpu_us", "memcached, 200 connections"),
        ("queue-wsgiref", "cpu_us", "Python's wsgiref, queued, 4 clients")),
    "memory": memory(
        ("threads-memory", "Echo, a thread per connection"),
        ("iterative-memory", "Echo, iterative and overlapped"),
        ("microsocks", "microsocks"),
        ("stunnel", "stunnel")),
    "echo": measures(
        ("threads-1", "cpu_us", "A thread per connection: 1 connection"),
        ("threads-100", "cpu_us", "100 connections"),
        ("threads-10k", "cpu_us", "10,000 connections"),
        ("threads-10k", "p99_ms", "The same"),
        ("threads-churn", "cpu_us", "A new connection for each request"),
        ("chatty-100", "cpu_us", "Reading single bytes and writing four parts, 100 connections"),
        ("pipeline-100", "cpu_us", "Handing each request to a pool, 100 connections"),
        ("iterative-churn", "cpu_us", "Iterative and overlapped, a new connection for each request"),
        ("queue-16", "cpu_us", "Iterative and queued, 16 clients"),
        ("library-100", "cpu_us", "Written for the library, 100 connections")),
    "waits": measures(
        ("latency-hand-off", "wall_us", "A thread hands off a job, and then computes"),
        ("latency-bursts", "wall_us", "A sleeper, beside threads that work in bursts"),
        ("latency-computing", "wall_us", "Beside threads that compute"),
        ("latency-blocking", "wall_us", "Beside threads that block in the kernel"),
        ("latency-readers", "wall_us", "Many readers of one socket")),
    "programs": measures(
        ("create-join", "cpu_us", "Starting and joining a thread"),
        ("ping-pong", "cpu_us", "Two threads that wake each other"),
        ("compute", "cpu_us", "Computing"),
        ("files", "cpu_us", "Reading a cached file"),
        ("start-preload", "wall_us", "Loading the library"),
        ("start-runtime", "wall_us", "Starting the runtime")),
}
SCENARIOS = list(dict.fromkeys(name for table in TABLES.values() for name in table.scenarios))


def draw_gains(results: Results, path: Path) -> None:
    import matplotlib  # here, since it takes a second to load
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 5), layout="tight")
    axes = figure.subplots()
    gains = [web_gains(results, server) for server in WEB_SERVERS]
    for index, ((title, _, _), column) in enumerate(zip(WEB_LOADS, zip(*gains))):
        places = [row + 0.27 * (index - 1) for row in range(len(column))]
        bars = axes.barh(places, [gain - 1 for gain in column], height=0.25, left=1, label=title)
        axes.bar_label(bars, [f"{gain:.2f}x" for gain in column], padding=3, fontsize=8)
    ends = [1.0, *(gain for row in gains for gain in row)]
    axes.set_yticks(range(len(gains)), [name for name, _ in WEB_SERVERS.values()])
    axes.set(xlabel="Gain in CPU for each request: under 1 is a loss",
             xlim=(min(ends) - 0.25, max(ends) + 0.3))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "coshim"}):
        figure.savefig(path, format="svg", metadata={"Date": None})


def rewrite(results: Results) -> list[str]:
    """Replaces the tables that have all their results, and returns their names."""
    path = DOCS / "performance.md"
    text = path.read_text()
    names = [name for name, table in TABLES.items() if results.keys() >= set(table.scenarios)]
    for name in names:
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not place:
            raise BenchError(f"{path} has no place for the table {name}")
        lines = "".join(f"{line}\n" for line in TABLES[name].lines(results))
        text = text[:place.start(1)] + lines + text[place.end(1):]
    path.write_text(text)
    if "web" in names:
        draw_gains(results, DOCS / "cost.svg")
    return names
