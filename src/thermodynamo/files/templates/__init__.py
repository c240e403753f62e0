"""The tables that templates declare. No code is run, and no network or environment is read."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from thermodynamo.errors import NotFoundError, ThermodynamoError
from thermodynamo.files.declared import DeclaredTable
from thermodynamo.files.mistakes import mistake, quoted
from thermodynamo.files.templates import formats, programs
from thermodynamo.files.templates.drafts import Draft
from thermodynamo.files.templates.folders import templates_in
from thermodynamo.files.templates.reading import TABLES, TemplateReading
from thermodynamo.files.templates.requests import declare
from thermodynamo.files.templates.values import UnresolvedError

_NOTES_IN_ERROR = 5


@dataclass
class _File:
    given: Path  # The file itself, or the folder that it was found in.
    reading: TemplateReading
    drafts: list[Draft] = field(default_factory=list)
    error: ThermodynamoError | None = None  # No matter, if it turns out to be part of another.


def read_templates(
    paths: Sequence[Path],
    overrides: Mapping[str, str] = {},
    on_input: Callable[[Path], None] = lambda path: None,
) -> list[DeclaredTable]:
    """The tables of these templates or folders: at least one, or NotFoundError.

    `overrides` are values for their variables. `on_input` gets each file that is read.
    """
    read = [
        _read(given, TemplateReading(path, overrides, on_input))
        for given in dict.fromkeys(paths)
        for path in (templates_in(given) if given.is_dir() else [given])
    ]
    included = {path for each in read for path in each.reading.included}
    files = [each for each in read if each.reading.place.path.resolve() not in included] or read
    if error := next((each.error for each in files if each.error), None):
        raise error
    absences = []
    notes: list[tuple[list[_File], list[str]]] = []  # With the files whose tables they concern.
    for given in dict.fromkeys(paths):
        own = [each for each in files if each.given == given]
        said = list(dict.fromkeys(note for each in own for note in each.reading.all_notes()))
        if any(each.drafts for each in own):
            _name_apart(own)
            for each in own:
                where = f"{each.reading.place.path}: " if len(files) > 1 else ""
                named = [where + note for note in each.reading.all_notes()]
                notes.append(([each] if each.drafts else own, named))
            if given.is_dir() and (program := programs.project_file(given)):
                notes.append((own, [str(programs.cannot_run(program, ""))]))
        elif own or given.is_dir():
            absences.append(_absence(given, said, has_templates=bool(own)))
    used = {name for each in read for name in each.reading.used}
    where = ", ".join(path.name or str(path) for path in paths)
    strays = [
        f"--var {quoted(name)} matches nothing that {where} uses for its tables."
        for name in overrides
        if name not in used
    ]
    tables = _merged([table for each in files for table in _declared(each)])
    if not tables:
        raise NotFoundError(" ".join([*absences[:1], *strays[:_NOTES_IN_ERROR]]))
    by_name = {table.name: table for table in tables}
    for concerned, said in [*notes, (files, strays + absences)]:
        _add_notes([by_name[draft.name] for each in concerned for draft in each.drafts], said)
    return tables


def _add_notes(tables: list[DeclaredTable], notes: list[str]) -> None:
    """Gives tables the notes on their whole template. Only the first table's `notes` show them."""
    for table in tables:
        table.template_notes = list(dict.fromkeys(table.template_notes + notes))
    tables[0].notes = list(dict.fromkeys(tables[0].notes + notes))


def _read(given: Path, reading: TemplateReading) -> _File:
    file = _File(given, reading)
    try:
        found = formats.read_drafts(reading.place.path, reading)
        if isinstance(found, list):
            file.drafts = found
        elif not given.is_dir():
            file.error = reading.place.mistake(f"{found} {formats.KNOWN}")
    except RecursionError:
        file.error = reading.place.mistake("Its expressions or references nest too deeply.")
    except UnresolvedError as error:
        file.error = reading.advised(error)
    except ThermodynamoError as error:
        file.error = error
    return file


def _absence(given: Path, notes: list[str], *, has_templates: bool) -> str:
    if not has_templates and (program := programs.project_file(given)):
        return str(programs.cannot_run(program, ""))
    more = notes[:_NOTES_IN_ERROR] if has_templates else [formats.KNOWN]
    return str(mistake(given, 1, " ".join(["It declares no DynamoDB table.", *more])))


def _name_apart(files: list[_File]) -> None:
    """Adds the file and stack to the names of unnamed tables that share a resource name."""
    unnamed = [
        (draft, each.reading.place.path.name.partition(".")[0] if len(files) > 1 else "")
        for each in files
        for draft in each.drafts
        if not isinstance(draft.properties.get("TableName"), str)
    ]
    counts = Counter(draft.name for draft, _ in unnamed)
    for draft, file in unnamed:
        if counts[draft.name] > 1:
            draft.resource = "-".join(filter(None, (file, draft.stack, draft.resource)))


def _declared(file: _File) -> list[DeclaredTable]:
    if len(file.drafts) > TABLES:
        raise file.drafts[TABLES].place.mistake(
            f"A template may declare at most {TABLES:,} tables."
        )
    tables: dict[str, DeclaredTable] = {}
    for draft in file.drafts:
        if first := tables.get(draft.name):
            cause = f"The table at {first.place} is also called {first.name}."
            raise file.reading.advised(draft.place.mistake(" ".join([cause, *draft.notes])))
        try:
            table = tables[draft.name] = declare(draft)
        except UnresolvedError as error:
            raise file.reading.advised(error) from None
        if table.gaps and file.reading.advice:
            table.notes.append(file.reading.advice)
        table.gaps += file.reading.gaps[:_NOTES_IN_ERROR]
    return list(tables.values())


def _merged(tables: list[DeclaredTable]) -> list[DeclaredTable]:
    """Drops exact repeats of a table, as Terraform's files give. Differing ones are an error."""
    by_name: dict[str, DeclaredTable] = {}
    for table in tables:
        first = by_name.setdefault(table.name, table)
        moved = structs.replace(table, path=first.path, lines=first.lines, notes=first.notes)
        if moved != first:
            raise ThermodynamoError(
                f"{table.place}: {table.name} is also declared at {first.place}, with other "
                "settings. Give one of them."
            )
    return list(by_name.values())
