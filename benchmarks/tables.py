"""A section's results as Markdown, for the terminal and for the page."""

from benchmarks.dense import JOBS
from benchmarks.workbench import HOSTS, SECONDS
from trimtab.text import counted

GOALS = {"hot": "hosts left hot", "cpu_spread": "CPU spread", "hosts_in_use": "hosts in use"}


def figure(value):
    if value is None:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"


def name_of(row):
    return f"{row['planner']} ({row['setting']})" if row["setting"] else row["planner"]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def section_text(section):
    parts = [_contest(contest) for contest in section.get("contests", ())]
    parts += [_day(day) for day in section.get("days", ())]
    parts += [_grid(grid) for grid in section.get("grids", ())]
    parts += [_listing(listing) for listing in section.get("listings", ())]
    if "dense" in section:
        parts += [_dense(job, section["dense"]) for job in JOBS]
    if "title" in section:
        parts.append(f"**{section['title']}**")
    if checks := section.get("checks"):
        header = ["case", "measure", "result", "by CPU time", "target", "met", "from"]
        parts.append(table(header, [_check(check) for check in checks]))
    return "\n\n".join(parts)


def _check(check):
    figures = [figure(check["value"]), figure(check["cpu"]), check["target"]]
    met = "yes" if check["met"] else "**no**"
    return [check["case"], check["what"], *figures, met, check["detail"]]


def _contest(contest):
    keys = ("seconds", "cpu_seconds", "peak_mb", "moves", "refused", contest["goal"])
    header = ["planner", "wall s", "CPU s", "peak MiB", "moves", "refused", GOALS[keys[-1]], "note"]
    # A move without a destination cannot be judged, and its result is unknown.
    known = [r | dict.fromkeys(keys[-2:]) if r["unplaced"] else r for r in contest["rows"]]
    rows = [[name_of(r), *(figure(r[key]) for key in keys), r["note"]] for r in known]
    return f"**{contest['case']}** ({contest['about']})\n\n{table(header, rows)}"


def _day(day):
    header = ["policy", "overload", "moves", "GiB copied", "moved again within an hour"]
    rows = []
    for policy, row in day["rows"].items():
        copied = round(row["ram_copied_mb"] / 1024)
        figures = (row["overload"], row["moves"], copied, row["moved_again"])
        rows.append([policy, *map(figure, figures)])
    title = f"**{day['case'].capitalize()}** ({day['about']}; floor {day['floor']:,})"
    return f"{title}\n\n{table(header, rows)}"


def _listing(listing):
    rows = [[name, *map(figure, figures)] for name, figures in listing["rows"].items()]
    return f"**{listing['title']}**\n\n{table(listing['header'], rows)}"


def _grid(grid):
    rows = [
        [f"`{name}`", *("**cut off**" if ratio is None else figure(ratio) for ratio in ratios)]
        for name, ratios in grid["rows"].items()
    ]
    return f"**{grid['title']}**\n\n{table(['strategy', *grid['kinds']], rows)}"


def _dense(job, results):
    planners, rows = ("trimtab", "annealer", "CP-SAT"), []
    for result in (result for result in results if result["job"] == job):
        cells = [result["cloud"], figure(result["hosts"]), figure(result["hot"])]
        for row in map(result["rows"].get, planners):
            cells.append(f"{row['moves']:,} ({row['hot']:,})" if row else "-")
        rows.append([*cells, "**cut off**" if result["cut_off"] else figure(result["seconds"])])
    header = ["cloud", "hosts", "hot at first", *planners, "trimtab's wall s"]
    return f"**{job}**: moves (and hosts left hot)\n\n{table(header, rows)}"


def _wins_on_a_dense_cloud(result):
    ours, rows = result["rows"]["trimtab"], []
    for planner, theirs in result["rows"].items():
        wins = [GOALS["hot"]] if theirs["hot"] < ours["hot"] else []
        if theirs["moves"] < ours["moves"]:
            wins.append("moves (but achieves less)" if theirs["hot"] > ours["hot"] else "moves")
        if wins:
            rows.append([f"{result['cloud']}, {result['job']}", planner, "; ".join(wins)])
    return rows


def _wins_over_a_day(day):
    ours, theirs = (day["rows"].get(policy) for policy in ("trimtab", "Watcher"))
    if not theirs:
        return []
    caveat = " (but achieves less)" if theirs["overload"] > ours["overload"] else ""
    measures = {"overload": "overload", "moves": "moves", "ram_copied_mb": "RAM copied"}
    wins = [label + caveat for key, label in measures.items() if theirs[key] < ours[key]]
    return [[f"a day of {day['case']}", "Watcher", "; ".join(wins)]] if wins else []


def peers_wins(results):
    """Every measure on which some run of a peer beat trimtab, whatever else that run did."""
    rows = []
    for contest in (c for section in results.values() for c in section.get("contests", ())):
        ours, *others = contest["rows"]
        goal = contest["goal"]
        measures = {"seconds": "time", "peak_mb": "memory", "moves": "moves", "refused": "refusals"}
        for planner in dict.fromkeys(row["planner"] for row in others):
            runs = [row for row in others if row["planner"] == planner]
            wins = []
            for key, label in (measures | {goal: GOALS[goal]}).items():
                if better := [row for row in runs if row[key] < ours[key]]:
                    wins.append(label + min((_caveat(row, ours, goal) for row in better), key=len))
            if wins:
                rows.append([contest["case"], planner, "; ".join(wins)])
    for result in (one for section in results.values() for one in section.get("dense", ())):
        rows += _wins_on_a_dense_cloud(result)
    for day in (day for section in results.values() for day in section.get("days", ())):
        rows += _wins_over_a_day(day)
    return table(["case", "peer", "does better on"], rows) if rows else "Nowhere, in this run."


def _caveat(row, ours, goal):
    if row["unplaced"]:
        return " (but names no destinations)"
    if row["refused"] > ours["refused"]:
        return " (but has moves refused)"
    return " (but achieves less)" if row[goal] > ours[goal] else ""


def conditions(results):
    """The machine and the settings, once for all the sections that share them."""
    alike = {}
    for name, section in results.items():
        run = section["run"]
        key = (
            run["date"],
            run["machine"],
            run["software"],
            run["hosts"],
            run["seconds"],
            run["seed"],
        )
        alike.setdefault(key, {})[name] = run
    parts = []
    for (date, machine, software, hosts, seconds, seed), runs in alike.items():
        load = max(run["load"] for run in runs.values())
        text = (
            f"Sections {', '.join(runs)}: measured on {date} with "
            f"`HOSTS={hosts} LIMIT={seconds} SEED={seed}`, in "
            f"{counted(round(sum(run['took'] for run in runs.values())), 'second')}.\n"
            f"{machine}; load average up to {load:.1f}.\n{software}."
        )
        if (hosts, seconds) != (HOSTS, SECONDS):
            text += "\n**These are not the sizes and limits that the targets are set for.**"
        if any(run["load"] > run["cores"] + 0.5 for run in runs.values()):
            text += "\n**The machine was busy, so CPU time says more than wall time.**"
        parts.append(text)
    return "\n\n".join(parts)
