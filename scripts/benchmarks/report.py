"""Results as a Markdown table."""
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


def rivals_of(result: Result, key: str) -> str:
    samples = result.samples(key)

    def rival(name: str) -> str:
        # A ratio to next to nothing, such as epoll's memory per connection, would be noise.
        ratio = f" ({samples.ratio(SHIM, name):.2f}x)" if samples.of(name) > samples.of(SHIM) / 50 else ""
        return f"{name} {number(samples.of(name))}{ratio}"

    return ", ".join(rival(name) for name in result.scenario.contenders if name not in (SHIM, NATIVE))


def row_of(result: Result, measure: Measure) -> str:
    samples = result.samples(measure.key)
    native = ["", ""]
    if NATIVE in result.scenario.contenders:
        native = [number(samples.of(NATIVE)), f"{samples.ratio(NATIVE, SHIM):.2f}x"]
    return table_row(
        result.scenario.name, measure.label, number(samples.of(SHIM)), *native,
        rivals_of(result, measure.key),
        ", ".join(f"{target.text}: {'met' if target.met(samples) else '**missed**'}"
                  for target in measure.targets))


def failure_row(name: str) -> str:
    return table_row(name, *[""] * 5, "**did not complete**")
