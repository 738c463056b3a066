#!/usr/bin/env python3
"""Writes docs/ops/ from the registry, with a page for each file of declarations, and the page of differences."""

import argparse
import csv
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "docs" / "ops"
TABLES = ROOT / "tests_cpu" / "registry"
NOTICE = "<!-- Written by `make docs`. Edit {} instead. -->\n"

Op = dict[str, Any]

INTRODUCTION = """# Op reference

`ndops ops NAME` prints the same entries, and [Calling ops](../ops.md) explains them. *Place* is where an `OpArgsHolder`
carries a value: among the arrays, or in the `t`, `i`, `b`, `d` or `s` list. Where results or behaviour
[differ from libnd4j's](differences.md), that is deliberate.
"""


def family_of(name: str, sources: dict[str, str]) -> str:
    """The file that declares the op: by the macro, or failing that by a helper that is given its name."""
    for pattern in (rf"NDOPS_OP\({name}\)", rf'OpBuilder\("{name}"\)', rf"^[A-Z_]+\({name}[,)]", rf'[({{]"{name}",'):
        for family, source in sources.items():
            if re.search(pattern, source, re.MULTILINE):
                return family
    sys.exit(f"can't find the declaration of {name} in ops/declarations/")


def escaped(text: str) -> str:
    """Keeps formulas from turning into emphasis, tags or table cells. Spans of code stay as they are."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"(?<! )\*|\*(?! )|\||<(?=[a-zA-Z/])|\](?=\()", r"\\\g<0>", part) for part in parts[::2]]
    return "`".join(parts)


def codes(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def parameter_rows(op: Op) -> list[str]:
    arguments = {arg["name"]: arg for arg in op["args"]}
    positions = {item["name"]: f"array {k}" for k, item in enumerate(op["inputs"])}
    rows = []
    for item in op["inputs"]:
        if item["name"] not in arguments:
            place = positions[item["name"]] + (" on" if item["count"] == "many" else "")
            rows.append([item["name"], place, item["types"], "optional" if item["count"] == "optional" else ""])
    for name, arg in arguments.items():
        places = [place for place in (arg["place"], positions.get(name)) if place not in (None, "array")]
        kind = ", ".join(f"{k} `{choice}`" for k, choice in enumerate(arg["choices"])) or arg["kind"]
        default = "optional" if arg["default"] is None else json.dumps(arg["default"])
        rows.append([name, " or ".join(places), kind, "" if arg["required"] else default])
    return [f"| `{name}` | {place} | {kind} | {default} |" for name, place, kind, default in rows]


def entry(op: Op, derived: list[Op]) -> str:
    facts = [f"Results: {codes(op['outputs'])}" + (", as many as the call has." if op["many_outputs"] else ".")]
    if op["aliases"]:
        facts.append(f"Aliases: {codes(op['aliases'])}.")
    facts += [f"`{other['name']}` gives {codes(other['outputs'])}." for other in derived]
    if op["tier"] == "primitive":
        facts.append("A primitive.")
    if op["reads_values"]:
        facts.append("Its shapes can depend on its inputs' values.")
    if op["cuda"] == "host":
        facts.append("Always runs on the host.")
    rows = parameter_rows(op)
    table = ["| Name | Place | Type | Default |", "|---|---|---|---|", *rows, ""] if rows else []
    return "\n".join([f"## {op['name']}", "", escaped(op["doc"]), "", *table, " ".join(facts), ""])


def read_table(name: str) -> list[dict[str, str]]:
    with (TABLES / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def differences_page() -> str:
    lines = [NOTICE.format("the tables in tests_cpu/registry/"), "# Differences from libnd4j", ""]
    lines += ["Ops have libnd4j's names, argument orders and results, apart from these and the general"]
    lines += ["[numeric rules](../arrays.md#numeric-rules).", "", "## In behaviour", ""]
    lines += ["| Ops | libnd4j | ndops |", "|---|---|---|"]
    for row in sorted(read_table("deliberate_differences.tsv"), key=lambda row: row["ops"].lower()):
        ops = codes(row["ops"].replace(",", " ").split())
        lines.append(f"| {ops} | {escaped(row['libnd4j'])} | {escaped(row['ndops'])} |")
    lines += ["", "## In recorded calls", ""]
    lines += ["The tests replay calls recorded from libnd4j. These give another result."]
    lines += ["", "| Calls | Why | Evidence |", "|---|---|---|"]
    for row in sorted(read_table("libnd4j_differences.tsv"), key=lambda row: row["cases"].lower()):
        lines.append(f"| {codes(row['cases'].split())} | {escaped(row['reason'])} | {escaped(row['evidence'])} |")
    return "\n".join([*lines, ""])


def pages(ops: list[Op]) -> dict[str, str]:
    sources = {path.stem: path.read_text() for path in sorted((ROOT / "ops" / "declarations").glob("*.cpp"))}
    derived: dict[str, list[Op]] = defaultdict(list)
    families: dict[str, list[Op]] = defaultdict(list)
    for op in sorted(ops, key=lambda op: op["name"].lower()):
        if op["tier"] == "derived":
            derived[op["derived_from"]].append(op)
        else:
            families[family_of(op["name"], sources)].append(op)

    result = {"differences.md": differences_page()}
    index = [NOTICE.format("the declarations"), INTRODUCTION, "| Page | Ops |", "|---|---|"]
    for family, members in sorted(families.items()):
        title = family.replace("_", " ").capitalize()
        index.append(f"| [{title}]({family}.md) | {codes([op['name'] for op in members])} |")
        entries = [entry(op, derived[op["name"]]) for op in members]
        result[f"{family}.md"] = "\n".join([NOTICE.format(f"ops/declarations/{family}.cpp"), f"# {title}\n", *entries])
    return result | {"README.md": "\n".join([*index, ""])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndops", help="the ndops command")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is stale")
    options = parser.parse_args()
    wanted = pages(json.loads(subprocess.check_output([options.ndops, "ops", "--json"])))
    present = {path.name: path.read_text() for path in FOLDER.glob("*.md")}
    stale = sorted(name for name in wanted.keys() | present.keys() if wanted.get(name) != present.get(name))
    if options.check and stale:
        sys.exit(f"These pages of docs/ops/ are stale; run `make docs`: {', '.join(stale)}")
    FOLDER.mkdir(exist_ok=True)
    for name in stale:
        if name in wanted:
            (FOLDER / name).write_text(wanted[name])
        else:
            (FOLDER / name).unlink()


if __name__ == "__main__":
    main()
