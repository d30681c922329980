"""What import-linter cannot see of the layers."""

import re
from pathlib import Path

import onceward

SOURCE = Path(onceward.__file__).parent


def files_with(pattern, *packages):
    files = (path for package in packages for path in (SOURCE / package).rglob("*.py"))
    return {
        path.relative_to(SOURCE).as_posix() for path in files if re.search(pattern, path.read_text("utf-8"))
    }


def test_the_top_layer_holds_no_sql_on_the_stores_tables():
    on_a_table = r"(FROM|INTO|UPDATE|JOIN) ow_"

    assert files_with(on_a_table, "ledger")
    assert files_with(on_a_table, "cli", "server", "adapters", "guard", "hook") == set()


def test_only_the_internal_interface_reaches_behind_a_memory_or_a_store():
    assert files_with(r"(?<!self)\._(parts|shared)\b", ".") == {"internal.py", "memory.py", "store.py"}
