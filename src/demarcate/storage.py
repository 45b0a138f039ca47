"""Atomic writes, and JSON files checked against a schema."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_JSON_BYTES

PathLike = str | os.PathLike[str]
Schema = TypeVar("Schema", bound=BaseModel)

_SIGNED_BYTES = 2**16


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise if the output path is a folder, is in a missing folder, or is one of the inputs."""
    target = Path(path)
    if target.is_dir():
        raise DemarcateError(f"{target} is a folder. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise DemarcateError(f"The folder {target.parent} does not exist. Create it first.")
    if target.exists() and any(Path(p).exists() and target.samefile(p) for p in inputs):
        raise DemarcateError(f"{target} is an input of this command. Choose another output.")


class FileKind(NamedTuple):
    """A kind of output, known by a pattern in its first bytes or else by its `suffixes`."""

    name: str
    signature: bytes
    suffixes: tuple[str, ...]

    def check_replaceable(self, path: PathLike) -> None:
        """Raise if writing to `path` would destroy a file of another kind, such as a table."""
        target = Path(path)
        start = b""
        if target.is_file():
            with suppress(OSError), target.open("rb") as file:
                start = file.read(_SIGNED_BYTES)
        found = next((kind for kind in _KINDS if re.search(kind.signature, start, re.DOTALL)), None)
        if start and not (found is self if found else target.suffix.lower() in self.suffixes):
            raise DemarcateError(
                f"{target} exists and is not {self.name}. Choose another name, or delete it."
            )


MODEL = FileKind("a model", rb'"demarcate-model"', (".json",))
SKETCH = FileKind("a sketch", rb'"shapes"\s*:|Gating-ML', (".json", ".xml", ".wsp"))
C_HEADER = FileKind("a C header", rb"\A/\* A classifier exported", (".h", ".hpp", ".c"))
ONNX = FileKind("an ONNX model", rb"\A\x08.{,9}demarcate", (".onnx",))
# No suffix counts, since a user's own script or paper has the same.
RULES = FileKind(
    "a sketch's rules",
    rb"\A(/\* Compensate [^\n]*\n)?CASE\n  WHEN |\A\(WITH\n  level_0 |\A\\\[\n\\text\{class\}"
    rb"|\Aimport math\n\n\ndef (classify\(row|category\(cell)"
    rb"|\Aif .*\nA test on a missing value",
    (),
)
_KINDS = MODEL, SKETCH, C_HEADER, ONNX, RULES  # A model may hold a sketch, so it comes first.


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once the block has ended without error."""
    check_output(path)
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device such as /dev/null must be written to, never replaced.
            with Path(path).open("wb") as stream:
                yield stream
        else:
            with _replacing(Path(path).resolve()) as draft:
                yield draft
    except OSError as error:
        raise DemarcateError(f"Could not write {path}: {error.strerror or error}.") from error


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def to_json(document: Any, indent: int | None = None) -> str:
    """Return strict JSON whose floats read back bit for bit."""
    return json.dumps(document, allow_nan=False, ensure_ascii=False, indent=indent) + "\n"


def read_json(path: PathLike, kind: str) -> Any:
    """Read a JSON file. `kind` ("model", "sketch") names it in messages."""
    return parse_json(read_bytes(path, kind), path, kind)


def read_bytes(path: PathLike, kind: str) -> bytes:
    """Read a model or sketch file, unless it is too large to be one."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_JSON_BYTES + 1)
    except OSError as error:
        raise DemarcateError(f"Could not read the {kind} {path}: {error.strerror}.") from error
    if len(content) > MAX_JSON_BYTES:
        raise DemarcateError(
            f"{path} is larger than a {kind} file may be ({MAX_JSON_BYTES // 2**20} MiB). "
            "Check that it is the right file."
        )
    return content


def parse_json(content: bytes, path: PathLike, kind: str) -> Any:
    """Parse what `read_bytes` gave."""
    try:
        # This parser bounds the nesting (200 levels), which the standard library's does not.
        return from_json(content.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        raise DemarcateError(
            f"{path} is damaged or is not a {kind} file: it is not JSON ({error})."
        ) from error


def validated(schema: type[Schema], document: Any, subject: str) -> Schema:
    """Check `document` against `schema`. A failure reads "`subject`: where: what is wrong"."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(str(part) for part in first["loc"])
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise DemarcateError(": ".join(filter(None, [subject, place, problem])) + ".") from error
