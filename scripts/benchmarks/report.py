"""Results as a Markdown table and as a chart."""
from collections.abc import Mapping
from pathlib import Path

from model import NATIVE, SHIM, Measure, Result

HEADER = """\
Each figure is the median of the rounds, and each ratio the median of the rounds' own ratios.
Gain is native over coshim; a ratio in brackets is coshim over that rival.

| Scenario | Measure | coshim | Native | Gain | Rivals | Target |
|---|---|--:|--:|--:|---|---|"""


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def row_of(result: Result, measure: Measure) -> str:
    samples = result.samples(measure.key)

    def rival(name: str) -> str:
        # A ratio to next to nothing, such as epoll's memory per connection, would be noise.
        ratio = f" ({samples.ratio(SHIM, name):.2f}x)" if samples.of(name) > samples.of(SHIM) / 50 else ""
        return f"{name} {number(samples.of(name))}{ratio}"

    contenders = result.scenario.contenders
    native = ["", ""]
    if NATIVE in contenders:
        native = [number(samples.of(NATIVE)), f"{samples.ratio(NATIVE, SHIM):.2f}x"]
    return table_row(
        result.scenario.name, measure.label, number(samples.of(SHIM)), *native,
        ", ".join(rival(name) for name in contenders if name not in (SHIM, NATIVE)),
        ", ".join(f"{target.text}: {'met' if target.met(samples) else '**missed**'}"
                  for target in measure.targets))


def failure_row(name: str) -> str:
    return table_row(name, *[""] * 5, "**did not complete**")


def draw_cost(results: Mapping[int, Result], path: Path) -> None:
    """CPU per request against connections, which are the keys."""
    import matplotlib  # here, since it takes a second to load
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.8), layout="tight")
    axes = figure.subplots()
    samples = [result.samples("cpu_us") for result in results.values()]
    for name, marker in zip(samples[0].rounds[0], "osD^"):
        axes.plot(list(results), [each.of(name) for each in samples], marker=marker,
                  label="native threads" if name == NATIVE else name, linewidth=2.5 if name == SHIM else 1.2)
    axes.set(xscale="log", xlabel="Connections", ylabel="Server CPU per request (µs)", ylim=(0, None),
             title="An echo server on one core: lower is better")
    axes.set_xticks(list(results), [f"{connections:,}" for connections in results])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "coshim"}):
        figure.savefig(path, format="svg", metadata={"Date": None})
