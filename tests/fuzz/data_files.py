"""Fuzz targets for instance files and results tables, uncompressed or compressed."""

import bz2
import functools
import gzip
import io
import json
import lzma
import zipfile

from evolab.experiments.compare import TABLE_STORE, CompareSpec
from evolab.experiments.context import InMemoryContext
from evolab.problems.instances import INSTANCE_STORE
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.instances import read_instance
from evolab.readers.results_table import read_results
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.results_table import build_comparison_document, build_summary_and_tables
from tests.fuzz.harness import FuzzTarget
from tests.fuzz.mutation import build_text_target, encode_text, mutate_bytes, mutate_text
from tests.fuzz.text_inputs import check_problem_evaluates

_CNF = "c a remark\np cnf 70 3\n1 -2 0\n3 70\n-4 0\n5 0\n%\n0\n"
_WCNF = ["p wcnf 4 3 10\n10 1 -2 0\n3 3 4 0\n0 -1 0\n", "h 1 -2 0\n3 3 4 0\n7 -1 0\n"]
_GRAPH = "70 4\n1 2 1\n2 70 -1.5\n3 4 2\n1 2 1e3\n"
TABLE_SAMPLES = [
    "algorithm,problem,value\nGA,f,1.5\nDE,f,-0.25\nGA,f,12\nDE,f,3\nGA,g,2\nDE,g,NA\nDE,g,4\n",
    "My results;;;\nRun;Problem;GA;DE\n1;f;1,5;-0,25\n2;f;1 234,5;3\nMean;;618;1,375\n",
    'method\tdim\tseed\tgeneration\tbest\nGA\t2\t1\t0\t9\nGA\t2\t1\t1\t5\n"D E"\t2\t1\t0\t8\n"D E"\t2\t1\t1\t7\n',
    "GA,DE,ES\n1.25,2,30\n2.5,3,10\n3.75,7,25\n1,4,20\n",
    ",run,time,GA,DE\n0,1,0.5,10%,20%\n1,1,0.7,15%,\n2,2,0.4,11%,21%\n",
]
TABLE_KEYWORDS = "algorithm value run notes mean sd total iteration evaluations NA ± % $ <b> [a](b) :red[a]"
_RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
XLSX = {
    "xl/worksheets/sheet1.xml": '<worksheet><dimension ref="A1:B3"/><sheetData>'
    '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="inlineStr"><is><t>DE</t></is></c></row>'
    '<row r="2"><c r="A2"><v>1.5</v></c><c r="B2"><f>A2</f><v>2</v></c></row>'
    '<row r="3"><c r="A3" s="0"><v>3</v></c><c r="B3" t="n"><v>4</v></c></row></sheetData></worksheet>',
    "xl/sharedStrings.xml": '<sst count="1" uniqueCount="1"><si><t>GA</t></si></sst>',
    "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    "xl/workbook.xml": f'<workbook xmlns:r="{_RELATION}"><sheets>'
    '<sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
    "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="a" Type="{_RELATION}/worksheet" '
    'Target="worksheets/sheet1.xml"/></Relationships>',
    "_rels/.rels": f'<Relationships><Relationship Id="a" Type="{_RELATION}/officeDocument" '
    'Target="xl/workbook.xml"/></Relationships>',
}
ODS = {
    "content.xml": '<office:document-content><table:table table:name="a"><table:table-row>'
    '<table:table-cell office:value-type="string"><text:p>G<text:s text:c="1"/>A</text:p></table:table-cell>'
    '<table:table-cell office:value-type="string"><text:p>DE</text:p></table:table-cell></table:table-row>'
    '<table:table-row table:number-rows-repeated="2">'
    '<table:table-cell table:number-columns-repeated="2" office:value-type="float" office:value="1.5"/>'
    "</table:table-row></table:table></office:document-content>",
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest:manifest/>",
}
_CELL_KEYWORDS = "XFD1048576 ALL90000 A1048576 ZZZZZZZ1 A0 A99999999999 d e b date hidden"


def build_compare_spec(data, name="r.csv"):
    source = read_uploaded_file(name, data)
    return CompareSpec(table=TABLE_STORE.store_arrays(source.name, read_results(source)))


def build_zip(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), encode_text(text), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def _check_instance(name, data, _):
    source = read_uploaded_file(name, data if isinstance(data, bytes) else encode_text(data))
    check_problem_evaluates(INSTANCE_STORE.store_arrays(source.name, read_instance(source)))


def _check_table(data, _):
    result = build_compare_spec(data if isinstance(data, bytes) else encode_text(data)).run(InMemoryContext())
    json.dumps(build_comparison_document(result), allow_nan=False)
    summary, tables = build_summary_and_tables(result)
    "".join([summary, *(render_tables_latex(table) for table in tables)]).encode()


def _generate_workbook(rng):
    parts = rng.choice([XLSX, XLSX, ODS])
    if rng.random() < 0.3:
        return mutate_bytes(rng, build_zip(parts))
    name = rng.choice([*parts, *[next(iter(parts))] * 6])
    return build_zip(parts | {name: mutate_text(rng, [parts[name]], _CELL_KEYWORDS)})


def _generate_compressed(rng):
    compressors = {"gz": functools.partial(gzip.compress, mtime=0), "bz2": bz2.compress, "xz": lzma.compress}
    suffix, data = rng.choice(list(compressors)), encode_text(mutate_text(rng, [_CNF]))
    data = compressors[suffix](data)
    return f"a.cnf.{suffix}", mutate_bytes(rng, data) if rng.random() < 0.5 else data


FUZZ_TARGETS = {
    "cnf": build_text_target([_CNF], functools.partial(_check_instance, "a.cnf"), "wcnf h"),
    "wcnf": build_text_target(_WCNF, functools.partial(_check_instance, "a.wcnf"), "cnf"),
    "max-cut": build_text_target([_GRAPH], functools.partial(_check_instance, "a.txt")),
    "packed": FuzzTarget(
        _generate_compressed, lambda case, directory: _check_instance(*case, directory), ("a.cnf", _CNF)
    ),
    "tables": build_text_target(TABLE_SAMPLES, _check_table, TABLE_KEYWORDS),
    "workbooks": FuzzTarget(_generate_workbook, _check_table, build_zip(XLSX)),
}
