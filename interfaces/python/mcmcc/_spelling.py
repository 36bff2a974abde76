"""The library's messages name options as the command does. This respells them as Python's keywords,
so that `--target-accept 0.95` reads `target_accept=0.95`.

Only the names in the table of options are changed, and never inside a quoted name or a line of the
model, so what the user wrote stays as it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._options import table

if TYPE_CHECKING:
    from re import Match

# The members of a result's JSON that hold the library's sentences, and not the user's names.
_SENTENCES = {"message", "advice", "verdict", "notes", "details", "error", "warnings"}

_PATTERN = r"""(?mx)
    'mcmcc\ resume\ (?P<folder>[^'\n]+)'
  | (?P<kept> ^.*\n[ \t\d|]*\^~*$ | (?<!\w)'[^'\n]*' )
  | (?<![^\s(>])--set\ (?P<given>\S+)=VALUE
  | (?:run\ mcmcc\ summary\ )?(?<![^\s(>])--(?P<flag>[a-z]+(?:-[a-z]+)*)\b
    (?P<rest>\ \w+(?:\.\d+)?(?:(?:,|\ or)\ [a-z]+)*)?
"""


def _keyword(found: Match[str]) -> str:
    import re

    if found["folder"]:
        return f'mcmcc.resume("{found["folder"]}")'
    if found["given"]:
        return f'data={{"{found["given"]}": VALUE}}'
    row = next((row for row in table() if row.flag == found["flag"]), None)
    if row is None:
        return found[0]
    rest = found["rest"] or ""
    if row.kind == "bool":
        setting = f"{row.keyword}=True"
        return (f"call summary({setting})" if found[0].startswith("run") else setting) + rest
    word = rest[1:].partition(" ")[0]
    if row.choices:
        rest = re.sub(rf"\b({'|'.join(row.choices)})\b", r'"\1"', rest)
    # A word is taken for the option's value only if the message is about that name.
    elif word and row.kind == "str" and f"'{word}'" in found.string:
        rest = rest.replace(word, f'"{word}"', 1)
    has_value = re.match(r' ("|\d|N\b)', rest)
    return f"{row.keyword}={rest[1:] if has_value else rest}"


def respell(text: str) -> str:
    if "--" not in text and "'mcmcc " not in text:
        return text
    # Imported here because most calls have no such message, and it is slow to load.
    import re

    return re.sub(_PATTERN, _keyword, text)


def respell_members(members: dict[str, Any]) -> dict[str, Any]:
    """An `object_hook` for a result's JSON."""
    for key in _SENTENCES & members.keys():
        value = members[key]
        if isinstance(value, str):
            members[key] = respell(value)
        elif isinstance(value, list):
            members[key] = [respell(each) if isinstance(each, str) else each for each in value]
    return members
