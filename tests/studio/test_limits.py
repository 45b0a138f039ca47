"""Through the real page, server and disk: a large upload, a full disk, and other scripts."""

import os
import re

import numpy as np
from playwright.sync_api import expect

from demarcate.limits import MAX_STUDIO_UPLOAD_BYTES

from .rows import as_file, clouds


def test_a_file_just_under_the_limit_opens_and_one_just_over_is_refused(page, tmp_path):
    # Most of it is an array that is no part of the table, so that few rows need to be read.
    rows, path = clouds(0, rows=2000), tmp_path / "large.npz"
    spare = np.zeros(MAX_STUDIO_UPLOAD_BYTES - 2**17, np.uint8)
    np.savez(path, X=rows[["i", "q"]], y=rows.label, spare=spare)
    assert 0.999 < path.stat().st_size / MAX_STUDIO_UPLOAD_BYTES <= 1
    page.open_rows(path, 2000)
    os.truncate(path, MAX_STUDIO_UPLOAD_BYTES + 1)
    page.set_input_files("#file", path)
    expect(page.locator("#notice")).to_contain_text("over the limit of 200 MiB")
    expect(page.locator("#rows")).to_have_text("2,000 rows")
    path.unlink()


def test_a_disk_that_fills_keeps_the_last_save_and_saving_goes_on_once_there_is_room(
    start_studio, new_tab, state_folder, api
):
    studio = start_studio(folder=state_folder)
    page, archive = new_tab(studio.url), studio.workspace._saved._archive

    def allow(pages):  # SQLite then fails in the midst of a write, as on a full disk.
        archive._file.execute(f"PRAGMA max_page_count = {pages}")

    page.get_by_title("Add a layer").click()
    saved = page.settled() and archive.read()
    allow(12)
    page.open_rows(as_file(clouds(0, rows=3000)), 3000)
    expect(page.locator("#greeting")).to_contain_text("cannot be saved (database or disk is full)")
    assert archive.read() == saved

    allow(10**6)
    page.get_by_title("Add a layer").click()
    expect(page.settled().locator("#greeting")).to_be_hidden()
    page.close()
    studio.stop(), studio.thread.join()
    doc = api.start(folder=state_folder)["doc"]
    assert (doc["table"]["rows"], len(doc["classifier"]["layers"])) == (3000, 4)


def test_names_in_other_scripts_are_drawn_in_the_figure(api):
    # The Japanese letter is missing from Matplotlib's usual font, but not from all that it brings.
    rows = clouds(0, rows=90).rename(columns={"i": "длина", "q": "πλάτος の"})
    api.upload(rows.replace({"label": {0: "の", 1: "жир", 2: "λίπος"}}).to_csv(index=False))
    content = api.download("figure.svg").decode()
    fonts = set(re.findall(r'<path id="(.+)-[0-9a-f]+"', content))
    assert len(fonts) > 1 and not any("Resort" in name for name in fonts)
