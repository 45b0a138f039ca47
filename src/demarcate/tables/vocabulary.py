"""Column names that tell what a column is for."""

import re

#: Names that mean the label whatever else the table holds.
LABEL = re.compile(r"(class[ _.]?|true[ _.]?)?labels?|class(es)?|target|klasse|classe", re.I)
#: Names that mean the label when the values look like classes.
LIKELY_LABEL = re.compile(
    r"species|category|outcome|diagnosis|variety|cultivar|.+[ _.](label|class)", re.I
)
#: Names of whole numbers that identify a row and measure nothing.
IDENTIFIER = re.compile(
    r"(?i:id|idx|index|row|rownames|row[ _.]?(number|id)|no\.?|nr\.?|#|unnamed: \d+|.+[ _.]id)"
    r"|.*[a-z]I[Dd]"
)
#: Names of numbers that tell when a row was recorded.
DATE = re.compile(r"date|datum|date[ _.]?time|time[ _.]?stamp", re.I)
#: Cells of a row of units under the names.
UNIT = re.compile(
    r"[(\[].*[)\]]|[pnµμumckMG]?(m|g|s|V|A|W|Hz|Pa|N|L|l|mol)[²³23]?(/\w+)?"
    r"|%|°[CF]?|K|dBm?|deg|rad|min|h|ppm|a\.u\.|units?"
)
