"""questions.xlsx: a copy of questions.csv whose answers have a drop-down list of the classes."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from io import BytesIO

from cotopic.runtime import write_atomically
from cotopic.workflows._tables import CHOICES, as_workbook
from cotopic.workflows.folder._sheet import Sheet

_TITLE = "questions"


def write_workbook(sheet: Sheet, classes: Sequence[str]) -> bool:
    """Write the workbook beside the `sheet`, which must hold all of its edits. Return whether it changed.

    A workbook that the user made, or gave further sheets, is left as it is. Any other is copied first.
    """
    file, records = sheet.file.with_suffix(".xlsx"), sheet.records()
    if not records or not find_spec("openpyxl"):
        return False
    from openpyxl import load_workbook

    columns = {
        str(title): [record[name] for record in records]
        for title, name in zip(sheet.header.cells, sheet.names, strict=True)
    }
    stamp, files = hashlib.sha256(repr([columns, classes]).encode()).hexdigest(), {}
    if len(columns) < len(sheet.names):  # Two columns share a title.
        return False
    if file.exists():
        with closing(load_workbook(BytesIO(found := file.read_bytes()), read_only=True)) as book:
            if book.sheetnames != [_TITLE, CHOICES] or book.properties.identifier == stamp:
                return False
        files[file.with_stem(f".cotopic-{file.stem}-{hashlib.sha256(found).hexdigest()[:8]}")] = found
    write_atomically(
        files | {file: as_workbook(columns, _TITLE, (sheet.names.index("answer"), classes), stamp)}
    )
    earlier = sheet.file.stat().st_mtime - 2  # The file that a person saves next must be the newer.
    os.utime(file, (earlier, earlier))
    return True
