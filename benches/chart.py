"""The ratios to the peers as an SVG bar chart, on a logarithmic scale."""

from html import escape
from math import log10

from harness import Ratio, times

LEFT, DECADE, ROW, TOP = 360, 100, 30, 40
DECADES = 4


def draw(ratios: list[Ratio]) -> str:
    def x(ratio: float) -> float:
        return round(LEFT + DECADE * log10(max(ratio, 1)), 1)

    width, bottom = LEFT + DECADE * DECADES + 90, TOP + ROW * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="22" font-weight="bold">Times faster than the peer. A black mark is the target.</text>',
    ]
    for tick in (10**power for power in range(DECADES + 1)):
        parts.append(f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{bottom + 18}" text-anchor="middle" fill="#555">{tick:,}x</text>')
    for index, ratio in enumerate(ratios):
        y = TOP + ROW * index
        parts.append(f'<text x="{LEFT - 10}" y="{y + 19}" text-anchor="end">{escape(ratio.work)}</text>')
        parts.append(f'<path d="M{LEFT} {y + 15}H{x(ratio.measured)}" stroke="#4c8bc9" stroke-width="18"/>')
        parts.append(f'<path d="M{x(ratio.target)} {y + 3}v24" stroke="black" stroke-width="2"/>')
        parts.append(
            f'<text x="{x(max(ratio.measured, ratio.target)) + 8}" y="{y + 19}">{times(ratio.measured)}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])
