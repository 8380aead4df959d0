"""`leman info`."""

from typing import Any

from leman.cli.options import DataOptions, JsonFlag, reads_data
from leman.cli.output import print_json, print_rows

_NAMES_SHOWN = 8


@reads_data
def info(data: DataOptions, json: JsonFlag = False) -> None:
    """Count the graphs, nodes and edges of DATA, and list its columns."""
    from leman.io import describe

    facts = describe(data.read())
    if json:
        print_json(facts)
    else:
        print_rows([(key.replace("_", " "), text) for key, fact in facts.items() if (text := _phrase(fact))])


def _phrase(fact: Any) -> str:
    match fact:
        case bool():
            return "yes" if fact else "no"
        case int():
            return f"{fact:,}"
        case dict():
            return ", ".join(f"{count:,} {name}" for name, count in fact.items())
        case list() if len(fact) > _NAMES_SHOWN:
            return f"{', '.join(fact[:_NAMES_SHOWN])} and {len(fact) - _NAMES_SHOWN:,} more"
        case list():
            return ", ".join(fact)
    return ""
