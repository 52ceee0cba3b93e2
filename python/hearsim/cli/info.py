"""What `hear info` prints."""

from rich.table import Table

from hearsim.engines.smpi.build import REMEDY
from hearsim.installation import Info
from hearsim.report.terminal import plain_console


def print_info(info: Info) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_row("Version", info["version"])
    table.add_row("CPU path", info["cpu_path"])
    for engine in info["engines"]:
        state = engine["version"] or f"unavailable; {engine['remedy']}"
        table.add_row(f"Engine {engine['name']}", state)
        if engine["library"]:
            table.add_row("  its library", engine["library"])
    for fabric in info["fabrics"]:
        state = "available" if fabric["available"] else f"unavailable; {fabric['remedy']}"
        table.add_row(f"Fabric {fabric['name']}", state)
    ranks = info["most_program_ranks"]
    table.add_row("Programs", f"up to {ranks:,} ranks" if ranks else f"unavailable; {REMEDY}")
    for shim in info["shims"]:
        table.add_row(f"Shim {shim['mpi']}", shim["path"] or f"unavailable; {shim['remedy']}")
    table.add_row("Schemes", ", ".join(info["schemes"]))
    table.add_row("Algorithms", ", ".join(info["algorithms"]))
    table.add_row("Types", ", ".join(info["dtypes"]))
    table.add_row("Operations", ", ".join(info["ops"]))
    table.add_row("Scenarios", ", ".join(info["scenarios"]))
    for setting in info["settings"]:
        state = f"{setting['value']} (default: {setting['default']})"
        table.add_row(setting["name"], f"{state}\n{setting['help']}")
    plain_console().print(table)
