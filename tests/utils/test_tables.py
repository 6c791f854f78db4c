import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read_csv

from aminoaseed import InputError
from aminoaseed.utils.tables import read_table, validate_table_output, write_table

REQUIRED_COLUMNS = ["structure", "label"]
TEXT = "structure,label,distance (Å)\ncafé.pdb,1,2.5\nb.pdb,0,\n"
EXPECTED_COLUMNS = {"structure": ["café.pdb", "b.pdb"], "label": ["1", "0"], "distance_(å)": ["2.5", ""]}


def read_text_table(directory, text, encoding="utf-8"):
    path = directory / "table.txt"
    path.write_bytes(text.encode(encoding))
    return read_table(path, REQUIRED_COLUMNS)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "line_ending"), [(",", "\n"), ("\t", "\r\n"), (";", "\r")])
def test_read_table_accepts_the_text_formats_of_excel(tmp_path, encoding, separator, line_ending):
    text = TEXT.replace(",", separator).replace("\n", line_ending)
    assert read_text_table(tmp_path, text, encoding).columns == EXPECTED_COLUMNS


def test_read_table_finds_the_sheet_with_the_header(tmp_path):
    rows = [["My labels"], [], ["Structure", "Label", "distance (Å)"], ["café.pdb", 1, 2.5], ["b.pdb", 0.0]]
    table = read_table(write_workbook(tmp_path / "t.xlsx", notes=[["Read me"]], labels=rows), REQUIRED_COLUMNS)
    assert table.columns == EXPECTED_COLUMNS
    assert table.line_numbers == [4, 5]


def test_read_table_applies_a_merged_cell_to_each_row(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", labels=[[], [None, *REQUIRED_COLUMNS], [None, "a", "x"], [None, "b"]])
    workbook = openpyxl.load_workbook(path)
    workbook["labels"].merge_cells("C3:C4")
    workbook.save(path)
    assert read_table(path, REQUIRED_COLUMNS).columns == {"structure": ["a", "b"], "label": ["x", "x"]}


def test_read_table_rejects_a_workbook_with_two_tables(tmp_path):
    rows = [REQUIRED_COLUMNS, ["a.pdb", 1]]
    with pytest.raises(InputError, match="old, new each hold a table"):
        read_table(write_workbook(tmp_path / "t.xlsx", old=rows, new=rows), REQUIRED_COLUMNS)


@pytest.mark.parametrize(("name", "message"), [("t.xlsx", "not a readable workbook"), ("t.csv", "not text")])
def test_read_table_rejects_a_truncated_or_misnamed_workbook(tmp_path, name, message):
    content = write_workbook(tmp_path / "valid.xlsx").read_bytes()
    (tmp_path / name).write_bytes(content[:2000])
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, REQUIRED_COLUMNS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nstructure;target\na;1\n", "line 2: missing column 'label'; the header has structure, target"),
        ("a,1\n", "no header row with the columns structure, label"),
        ("", "no header row"),
        ("structure,label\n", "no rows"),
        ("file,pdb,label\na,b,1\n", "more than one column means 'structure'"),
        ("structure,label\na,1,5\n", "line 2: the row has more cells"),
        ('structure,label,note\na,1,x\nb,1,"open\nc,1,y\n', "line 3: a quote is never closed"),
        ("id,structure,label\n1,a,1\n#2,b,1\n", "line 3: the row starts with '#'"),
    ],
)
def test_read_table_names_the_cause_of_an_error(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text_table(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "expected_labels"),
    [
        ("label,structure\n#1,a\nother,b\n", ["#1", "other"]),
        ("id,structure,label\n#1,a,x\n#2,b,y\n", ["x", "y"]),
        ("structure,label\n#comment\n# disabled,z\n## title, with a comma\na,x\n", ["x"]),
    ],
)
def test_read_table_distinguishes_comments_from_rows_that_start_with_a_hash(tmp_path, text, expected_labels):
    assert read_text_table(tmp_path, text).columns["label"] == expected_labels


def test_write_table_escapes_formulas(tmp_path):
    formulas = ["=1+1", "@x", "-cmd|x", "+a"]
    other_cells = ["-1A", "-0.5", "'quoted"]
    write_table(tmp_path / "t.csv", ["text"], [{"text": cell} for cell in formulas + other_cells])
    assert [row["text"] for row in read_csv(tmp_path / "t.csv")] == [f"'{cell}" for cell in formulas] + other_cells
    assert read_table(tmp_path / "t.csv", ["text"]).columns["text"] == formulas + other_cells


@given(st.lists(st.text('aé1,;"|=-\n', min_size=1).map(str.strip).filter(bool), min_size=1))
def test_read_table_returns_what_write_table_wrote(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_table(path, REQUIRED_COLUMNS, [{"structure": "a", "label": label} for label in labels])
    assert read_table(path, REQUIRED_COLUMNS).columns["label"] == labels


def test_validate_table_output_accepts_only_the_same_header(tmp_path):
    path = tmp_path / "t.csv"
    validate_table_output(path, REQUIRED_COLUMNS)
    write_table(path, REQUIRED_COLUMNS, [])
    validate_table_output(path, REQUIRED_COLUMNS)
    with pytest.raises(InputError, match="Cannot overwrite"):
        validate_table_output(path, ["structure"])
