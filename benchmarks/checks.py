"""A measured figure beside its target."""


def check(case, what, value, target, *, at_least=False, cpu=None, detail=""):
    """A value of None could not be measured, and does not meet its target."""
    met = value is not None and (value >= target if at_least else value <= target)
    return {
        "case": case,
        "what": what,
        "value": value,
        "cpu": cpu,
        "target": f"{'≥' if at_least else '≤'} {target:g}",
        "met": met,
        "detail": detail,
    }


def time_ratio(case, what, cost, base, target, *, at_least=False):
    detail = f"{cost['seconds']:.3g} s ÷ {base['seconds']:.3g} s"
    wall, cpu = (cost[clock] / base[clock] for clock in ("seconds", "cpu_seconds"))
    if cost.get("cut_off"):
        return check(case, what, None, target, detail=f"cut off at {detail}")
    return check(case, what, wall, target, at_least=at_least, cpu=cpu, detail=detail)


def memory_ratio(case, what, cost, base, target):
    detail = f"{cost['peak_mb']:,.0f} MiB ÷ {base['peak_mb']:,.0f} MiB"
    return check(case, what, cost["peak_mb"] / base["peak_mb"], target, detail=detail)


def moves_ratio(case, what, moves, base, target):
    ratio = moves / base if base else None if moves else 1.0
    return check(case, what, ratio, target, detail=f"{moves:,} ÷ {base:,}")
