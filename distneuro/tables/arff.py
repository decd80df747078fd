"""Weka's ARFF files."""

import re

import pyarrow.compute as pc

from distneuro.errors import InputError
from distneuro.tables.delimited import split_rows, without_spaces_before_quotes
from distneuro.tables.table import Table
from distneuro.tables.text import excerpt

_DATA = re.compile(r"^[ \t]*@data[ \t]*(?:%.*)?$", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\S.*)""", re.IGNORECASE)
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)


def read_arff(text: str, source: str) -> Table:
    if not (data := _DATA.search(text)):
        raise InputError(f"{source} has no @data line.")
    names, nominal = [], set()
    head = text[: data.start()].split("\n")
    for number, line in enumerate(map(str.strip, head), 1):
        if attribute := _ATTRIBUTE.match(line):
            names.append(attribute[1] or attribute[2] or attribute[3] or "")
            if attribute[4].lower().startswith(("{", "string")):
                nominal.add(names[-1].strip())
        elif line and not line.lower().startswith(("%", "@relation")):
            raise InputError(f"{source}, line {number}: expected @attribute NAME TYPE, not {excerpt(line)}.")
    if not names:
        raise InputError(f"{source} declares no @attribute.")

    body = _COMMENT.sub("", text[data.end() :])
    if body.lstrip().startswith("{"):
        raise InputError(f"{source} is a sparse ARFF file. Save it in the dense form, or as CSV.")
    quote = "'" if "'" in body else '"'
    if f" {quote}" in body:
        body = without_spaces_before_quotes(body, ",", quote)
    cells, lines = split_rows(body, len(head), len(names), source, ",", quote_char=quote, escape_char="\\")
    cells = [pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), "?"), "", column) for column in cells]
    return Table(source=source, cells=cells, lines=lines, headings=names, decimal=".", nominal=frozenset(nominal))
