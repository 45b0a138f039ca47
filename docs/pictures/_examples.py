"""Running a page's examples, so that its pictures show what its code does."""

import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

DOCS = Path(__file__).resolve().parents[1]


@contextmanager
def examples(page: str, blocks: int | None = None) -> Iterator[dict]:
    """Run the page's first Python blocks in a scratch folder, and yield the names they define."""
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    with TemporaryDirectory() as scratch, chdir(scratch):
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)[:blocks]:
            exec(code, names)
        yield names
