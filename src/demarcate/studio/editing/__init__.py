"""The studio's document, with its edits, its run and its saved history. No page is here."""
