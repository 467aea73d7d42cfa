"""Split an INI file into options as OpenStack's services do, and remember their lines."""

import io
import json
from pathlib import Path
from typing import NamedTuple

from oslo_config import iniparser

from trimtab.errors import InputError
from trimtab.formats.files import read_bytes


class Entry(NamedTuple):
    """One option of an INI file, with the line on which it stands.

    For an environment variable, `path` is its name and `line` is 0.
    """

    path: Path
    line: int
    section: str
    key: str
    text: str

    @property
    def place(self) -> str:
        return f"{where(self.path, self.line)}: [{self.section}] {self.key}"


def where(path: Path, line: int) -> str:
    return f"{path}, line {line}" if line else f"the variable {path}"


class IniFile(NamedTuple):
    """The sections and options of one INI file."""

    path: Path
    sections: dict[str, int]  # The line on which each first starts.
    entries: list[Entry]


def read_ini(path: Path) -> IniFile:
    """Parse an INI file. Errors never quote a line, since it could hold a password."""
    data = read_bytes(path)
    # A stray byte in a comment harms nobody. `values.py` refuses one in a value that is used.
    text = data.decode(json.detect_encoding(data), errors="replace")
    parser = _Parser(path)
    try:
        parser.parse([*io.StringIO(text, newline=None), ""])  # So a line follows every value.
    except iniparser.ParseError as error:
        cause = _CAUSES.get(error.msg, error.msg)
        raise InputError(f"{path}, line {error.lineno}: {cause}") from None
    return parser.file


_CAUSES = {
    "No ':' or '=' found in assignment": (
        "expected `[section]` or `option = value`; indent a line that continues a value"
    ),
    "Unexpected continuation line": "the line is indented, but follows no option to continue",
    "Invalid section (must end with ])": "a section's line must end with `]`",
}


class _Parser(iniparser.BaseParser):
    def __init__(self, path: Path) -> None:
        self.file = IniFile(path, {}, [])
        self._path = path
        self._section: str | None = None

    def new_section(self, section: str) -> None:
        self._section = section if section == "DEFAULT" else section.lower()
        self.file.sections.setdefault(self._section, self.lineno)

    def assignment(self, key: str, value: list[str]) -> None:
        line = self.lineno - len(value)  # The parser is on the line after the value.
        if self._section is None:
            cause = "an option comes before any section; start with a line such as [DEFAULT]"
            raise iniparser.ParseError(cause, line, "")
        text = "\n".join(value)
        self.file.entries.append(Entry(self._path, line, self._section, key, text))
