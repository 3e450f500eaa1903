import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynamics import ProblemError, bandit, load
from dynamics.problems import csv_reader, tables
from dynamics.problems.columns import TableLayout

REFERENCE = Path(__file__).parents[2] / "reference" / "tables"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
ARMS = np.array([[1, 0.25], [0, 1], [-2, 0.5]])
MEANS = np.array([0.5, 0.45, 1.0])
NAMES = ("low dose", "béta", "c")
LINEAR = 'model = "linear"\narms = "t.csv"\ntheta = [1, 0]\n'
GAUSSIAN = 'model = "gaussian"\nmeans = "t.csv"\n'
MATRIX = 'model = "matrix"\npayoff = "t.csv"\n'


@pytest.fixture
def load_problem(tmp_path):
    def write_and_load(problem, table=None):
        if table is not None:
            (tmp_path / "t.csv").write_bytes(table.encode())
        (tmp_path / "problem.toml").write_text(problem)
        return load(tmp_path / "problem.toml")

    return write_and_load


@pytest.mark.parametrize(
    "text",
    [
        "1,0.25\n0,1\n-2,0.5",
        "\ufeffx,y\r\n1,0.25\r\n\r\n0,1\r\n,\r\n-2,0.5\r\n",
        "x,y\r1,0.25\r0,1\r-2,0.5\r",
        "Arms; second try,\n,\nx,y\n1,0.25\n0,1\n-2,0.5\n",
        "Exported,2024-01-31\nx,y\n1,0.25\n0,1\n-2,0.5\n",
        "Arms of run 3\n1,0.25\n0,1\n-2,0.5\n",
        "Arms of run 3\nx y\n1 0.25\n0 1\n-2 0.5\n",
        "Run 3 of 5\n1 0.25\n0 1\n-2 0.5\n",
        "Trial 3, run 2\n\n,0,1\n0,1,0.25\n1,0,1\n2,-2,0.5\n",
        "My arms\n x y\n0 1 0.25\n1 0 1\n2 -2 0.5\n",
        ",Unnamed: 0,x,y\n0,0,1,0.25\n1,1,0,1\n2,2,-2,0.5\n",
        "sep=;\nx;y\n1;0,25\n0;1\n-2;0,5\n",
        "1\t0,25\n0\t1\n-2\t0,5\n",
        "1 0,25\n0 1\n-2 0,5\n",
        "   1.0   0.25\n   0.0   1.00\n  -2.0   0.50\n",
        "1, 0.25,\n0, 1,\n−2, 50%,\n",
        "1,\t0.25\n0,\t1\n-2,\t0.5\n",
        ",,\n,x,y\n,1,0.25\n,0,1\n,-2,0.5\n",
        '"1","0.25"\n"0","1"\n"-2","5E-01"\n',
        '"first\nfeature",second\n1,0.25\n0,1\n-2,0.5\n',
        '"","V1","V2"\n"1",1,0.25\n"2",0,1\n"3",-2,0.5\n',
        '"";"V1";"V2"\n"1";1;0,25\n"2";0;1\n"3";-2;0,5\n',
        '"V1" "V2"\n"1" 1 0.25\n"2" 0 1\n"3" -2 0.5\n',
        "arm,x,y\n1,1,0.25\n2,0,1\n3,-2,0.5\n",
        "x,y,note\n1,0.25,seen\n0,1,\n-2,0.5,seen\n",
    ],
)
@pytest.mark.parametrize("problem, key", [(LINEAR, "arms"), (MATRIX, "payoff")])
def test_every_dialect_gives_the_same_table(load_problem, problem, key, text):
    game = load_problem(problem, text)
    assert getattr(game, key).tolist() == ARMS.tolist()
    assert game.labels is None


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n0.45\n1\n",
        "0.5,0.45,1\n",
        "0,5;0,45;1\n",
        "0,5\n0,45\n1\n",
        "Mittelwert\n0,5\n0,45\n1,0\n",
        'Trial 7, by site\n""\nmean\n0.5\n0.45\n1\n',
        "Trial 7\nfeature 1\n0.5\n0.45\n1\n",
        "# anything\n0.5\n0.45\n1\n",
        '"anything"\n0.5\n0.45\n1\n',
        "mean reward\n0.5\n0.45\n1\n",
        "0,0.5\n1,0.45\n2,1\n",
        ",0\n0,0.5\n1,0.45\n2,1\n",
        '"x"\n"1" 0.5\n"2" 0.45\n"3" 1\n',
        '"","V1","V2","V3"\n"1",0.5,0.45,1\n',
    ],
)
def test_a_list_is_one_row_or_one_column(load_problem, text):
    game = load_problem(GAUSSIAN, text)
    assert game.means.tolist() == MEANS.tolist()
    assert game.labels is None


@pytest.mark.parametrize(
    "problem, text",
    [
        (LINEAR, "low dose,1,0.25\nbéta,0,1\nc,-2,0.5\n"),
        (LINEAR, "x;y;name\n1;0,25;low dose\n0;1;béta\n-2;0,5;c\n"),
        (MATRIX, ",name,x,y\n0,low dose,1,0.25\n1,béta,0,1\n2,c,-2,0.5\n"),
        (MATRIX, '"x" "y"\n"low dose" 1 0.25\n"béta" 0 1\n"c" -2 0.5\n'),
        (GAUSSIAN, "low dose,béta,c\n0.5,0.45,1\n"),
        (GAUSSIAN, ",low dose,béta,c\nmean,0.5,0.45,1\n"),
        (f"{GAUSSIAN}index = true", "dose,low dose,béta,c\nmean,0.5,0.45,1\n"),
        (GAUSSIAN, "Doses, second try\ndose,mean\nlow dose,0.5\nbéta,0.45\nc,1\n"),
        (GAUSSIAN, "Doses,\n,0\nlow dose,0.5\nbéta,0.45\nc,1\n"),
        (GAUSSIAN, "Doses,\n,\nlow dose,0.5\nbéta,0.45\nc,1\n"),
        (GAUSSIAN, "Doses,\ndose,mean\nlow dose,0.5\nbéta,0.45\nc,1\n"),
        (GAUSSIAN, "Details,Values\narm,mean\nlow dose,0.5\nbéta,0.45\nc,1\n"),
        (GAUSSIAN, 'My doses\n"x"\n"low dose" 0.5\n"béta" 0.45\n"c" 1\n'),
        (GAUSSIAN, "Doses\nlow dose\t0.5\nbéta\t0.45\nc\t1\n"),
    ],
)
def test_labels_name_the_arms(load_problem, problem, text):
    assert load_problem(problem, text).labels == NAMES


def test_labels_that_look_like_numbers(load_problem):
    assert load_problem(GAUSSIAN, "1A,0.5\n2B,0.25\n").labels == ("1A", "2B")
    assert load_problem(GAUSSIAN, ",dose,mean\n0,5 mg,0.5\n1,9 mg,1\n").labels == ("5 mg", "9 mg")
    assert load_problem(f"{GAUSSIAN}index = true", "dose,mean\n10,0.5\n50,1\n").labels == (
        "10",
        "50",
    )


@pytest.mark.parametrize("sep, decimal", [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
@pytest.mark.parametrize("columns", [None, ["x", "y"]])
@pytest.mark.parametrize("index", [None, NAMES])
def test_pandas_output_is_read(load_problem, sep, decimal, columns, index):
    text = pd.DataFrame(ARMS, index, columns).to_csv(sep=sep, decimal=decimal)
    game = load_problem(MATRIX, text)
    assert game.payoff.tolist() == ARMS.tolist()
    assert game.labels == index


@pytest.mark.parametrize("delimiter", [" ", ","])
@pytest.mark.parametrize("extra", [{}, {"header": "x y"}, {"header": "seed 3", "footer": "1 2"}])
def test_savetxt_output_is_read(load_problem, tmp_path, delimiter, extra):
    np.savetxt(tmp_path / "t.csv", ARMS / 3, delimiter=delimiter, **extra)
    assert load_problem(MATRIX).payoff.tolist() == (ARMS / 3).tolist()


@pytest.mark.parametrize(
    "problem, text, key, if_true, if_false",
    [
        (MATRIX, "0,1\n5,6\n", "header", [[5, 6]], [[0, 1], [5, 6]]),
        (MATRIX, "a,0,1\nb,5,6\n", "header", [[5, 6]], [[0, 1], [5, 6]]),
        (MATRIX, "0,1,a\n5,6,b\n7,8,c", "header", [[5, 6], [7, 8]], [[0, 1], [5, 6], [7, 8]]),
        (MATRIX, "1,5\n2,7\n3,4\n", "index", [[5], [7], [4]], [[1, 5], [2, 7], [3, 4]]),
        (MATRIX, "n,x\n0,5\n1,7\n", "index", [[5], [7]], [[0, 5], [1, 7]]),
        (GAUSSIAN, "arm,2024\na,5\nb,6\n", "header", [5, 6], [2024, 5, 6]),
        (GAUSSIAN, "0\n5\n6\n", "header", [5, 6], [0, 5, 6]),
        (GAUSSIAN, "Means\n0\n5\n6\n", "header", [5, 6], [0, 5, 6]),
        (MATRIX, "My game\n0 1\n5 6\n", "header", [[5, 6]], [[0, 1], [5, 6]]),
        (MATRIX, "Trial 3, run 2\n0,1\n5,6\n", "header", [[5, 6]], [[0, 1], [5, 6]]),
        (GAUSSIAN, "0,5\n1,25\n", "index", [5, 25], [0.5, 1.25]),
    ],
)
def test_two_readings_are_resolved_by_a_key(load_problem, problem, text, key, if_true, if_false):
    with pytest.raises(ProblemError, match=f"could be .* {key} = true"):
        load_problem(problem, text)
    table = "payoff" if problem == MATRIX else "means"
    assert getattr(load_problem(f"{problem}{key} = true"), table).tolist() == if_true
    assert getattr(load_problem(f"{problem}{key}.{table} = false"), table).tolist() == if_false


def test_one_header_key_never_consumes_a_row_of_another_table(load_problem, tmp_path):
    (tmp_path / "z.csv").write_text("1,0.5\n0.5,1\n0.25,0\n")
    problem = f'{LINEAR}targets = "z.csv"\n'
    with pytest.raises(ProblemError, match=r"z\.csv .*header\.targets"):
        load_problem(f"{problem}header = true", "0,1\n1,0\n0,1\n")
    game = load_problem(f"{problem}header.arms = true")
    assert (len(game.arms), len(game.targets)) == (2, 3)


@pytest.mark.parametrize(
    "problem, text, cause",
    [
        (MATRIX, "1,2\n3\n4,5\n", "ragged: line 2 has 1"),
        (MATRIX, "7\n3,1\n4,5\n", "ragged: line 1 has 1"),
        (MATRIX, "7,1\n3,1\n4\n", "ragged: line 3 has 1"),
        (MATRIX, "7,1\nfoo,bar\n4,5\n", "'foo' at line 2, column 1"),
        (MATRIX, "a,1,2\nb,x,y\nc,4,5\n", "'x' at line 2, column 2"),
        (MATRIX, "a,NA,NA\nb,3,4\nc,4,5\n", "Line 1 .* heading or data"),
        (MATRIX, "NA,NA\n4,5\n", "Line 1 .* heading or data"),
        (MATRIX, "7,,1\n4,5,2\n", "nothing at line 1, column 2"),
        (MATRIX, "7,1_0\n4,5\n", "'1_0' at line 1"),
        (MATRIX, "x,y,z\n7,1,\n4,5,\n", "nothing at line 2"),
        (MATRIX, "x,y\nTRUE,1\nFALSE,5\n", "'TRUE' at line 2"),
        (MATRIX, "a,7,1\nb,4,5\nTotal,11,6\n", "Line 3 .* total"),
        (MATRIX, "1.200;0,5\n4;5\n", "one decimal mark"),
        (MATRIX, '"1,200",5\n4,5\n', "decimals or thousands"),
        (MATRIX, "x,y\n", "no rows of numbers"),
        (MATRIX, "", "no rows of numbers"),
        (GAUSSIAN, "north,\nsouth,0.4\ncoast,0.3\n", "a title or an arm with no numbers"),
        (GAUSSIAN, "0.5,oops,0.3\n", "'oops' at line 1, column 2"),
        (GAUSSIAN, "a,b,c\noops,0.4,0.3\n", "row's name or a faulty number"),
        (MATRIX, "x,y\n7,\n4,\n", "nothing at line 2"),
        (MATRIX, ",0,1\n0,7,\n1,4,\n", "nothing at line 2"),
        (GAUSSIAN, "mean\n0.4\n0.3\noops\n", "'oops' at line 4"),
        (GAUSSIAN, "1,200\n2,800\n950\n", "decimals or thousands"),
        (GAUSSIAN, "a,0.5\nb,0.4\nc,\n", "ragged: line 3"),
        (GAUSSIAN, "site,rate\na,0.5\nb,0.4\nc,oops\n", "'oops' at line 4"),
        (GAUSSIAN, "n.a.\n0.4\n0.3\n", "Line 1 .* heading or data"),
        (f"{GAUSSIAN}header = true", "mean\noops\n0.4\n0.3\n", "'oops' at line 2"),
        (GAUSSIAN, "O.5\n0.4\n0.3\n", "Line 1 .* heading or data"),
        (GAUSSIAN, 'mean\n""\n0.4\n0.3\n', "nothing at line 2"),
        (MATRIX, "a,7,1 mg\nb,4,5 mg\n", "'1 mg' at line 1, column 3"),
        (GAUSSIAN, "a,b,Total\n1,2,3\n", "index or a total"),
        (MATRIX, "x,y\n5,e\n3,pi\n", "'e' at line 2"),
        (GAUSSIAN, "0.5,1\n0.4,2\n", "one row or one column"),
        (LINEAR, "5,1,0\n7,0,1\n", "3 columns, but theta has 2"),
    ],
)
def test_a_faulty_table_is_refused_with_its_location(load_problem, problem, text, cause):
    with pytest.raises(ProblemError, match=cause):
        load_problem(problem, text)


@pytest.mark.parametrize("gap", ["", '""', "-", "?", "<0.01", "about 0.3", "see note", "NA"])
@pytest.mark.parametrize("row", ["{label},{value}", "{value},{label}", "{label}\t{value}"])
@pytest.mark.parametrize("title", ["", "Trial 7\n"])
def test_an_arm_with_no_number_is_never_dropped(load_problem, title, row, gap):
    cells = [("site", "rate"), ("north", gap), ("south", 0.25), ("coast", 0.12)]
    lines = [row.format(label=label, value=value) + "\n" for label, value in cells]
    with pytest.raises(ProblemError, match=f"[Ll]ine {2 + len(title.splitlines())}"):
        load_problem(GAUSSIAN, title + "".join(lines))
    if " " not in gap:  # With no header above them, two words are one.
        with pytest.raises(ProblemError, match=r"[Ll]ine"):
            load_problem(GAUSSIAN, title + "".join(lines[1:]))


@pytest.mark.parametrize("top", ["site,%", "Details,Values\nsite,clicks"])
def test_a_heading_that_could_be_an_arm_is_resolved_by_a_key(load_problem, top):
    text = f"{top}\nsouth,0.25\ncoast,0.12\n"
    with pytest.raises(ProblemError, match="could be a heading or data"):
        load_problem(GAUSSIAN, text)
    assert load_problem(f"{GAUSSIAN}header = true", text).labels == ("south", "coast")
    with pytest.raises(ProblemError, match=r"ragged|where a number is needed"):
        load_problem(f"{GAUSSIAN}header = false", text)


@pytest.mark.parametrize("word", ["pending", "unknown", "about 0.3", "not measured"])
@pytest.mark.parametrize("text", ["{}\n5\n6\n", "Doses\n{}\n5\n6\n", "a,{}\nb,5\nc,6\n"])
def test_a_word_instead_of_the_first_value_is_not_taken_for_a_header(load_problem, text, word):
    with pytest.raises(ProblemError, match="could be a heading or data"):
        load_problem(GAUSSIAN, text.format(word))
    assert load_problem(f"{GAUSSIAN}header = true").means.tolist() == [5, 6]
    with pytest.raises(ProblemError, match=f"'{word}' at line"):
        load_problem(f"{GAUSSIAN}header = false")


@pytest.mark.parametrize("setting", ["", "header = true"])
@pytest.mark.parametrize(
    "text", ["mean reward\n0\n5\n", "# mu\n0\n5\n", "Gain\r\r\n0.0\r\r\n5\r\r\n", "x y\n0 0\n1 5\n"]
)
def test_a_zero_below_a_plain_header_is_data(load_problem, text, setting):
    assert load_problem(GAUSSIAN + setting, text).means.tolist() == [0, 5]


@pytest.mark.parametrize(
    "problem, text, other",
    [
        (f'{GAUSSIAN}variances = "u.csv"', "a,1\nb,0\n", "{},4\n{},2\n"),
        (f'{GAUSSIAN}task = "pareto"\nvariances = "u.csv"', "a,b\n3,0\n0,1\n", "{},4\n{},2\n"),
        (LINEAR.replace("[1, 0]", '"u.csv"'), "a,b\n3,0\n0,1\n", "{},{}\n4,2\n"),
        (f'{LINEAR}targets = "u.csv"', "a,b\n3,0\n0,1\n", "{},{}\n4,2\n2,3\n"),
    ],
)
def test_tables_must_list_their_names_in_one_order(load_problem, tmp_path, problem, text, other):
    (tmp_path / "u.csv").write_text(other.format("a", "b"))
    assert load_problem(problem, text).n_arms == 2
    (tmp_path / "u.csv").write_text(other.format("b", "a"))
    with pytest.raises(ProblemError, match="same names in different orders"):
        load_problem(problem)


@pytest.mark.parametrize("sep, decimal", [(",", "."), (";", ","), (" ", ".")])
def test_a_long_table_is_read_and_checked_to_its_end(load_problem, sep, decimal):
    values, names = np.random.default_rng(0).random((400, 40)), [f"a {n}" for n in range(400)]
    text = pd.DataFrame(values, names).to_csv(sep=sep, decimal=decimal)
    game = load_problem(MATRIX, text)
    assert (game.payoff.tolist(), list(game.labels)) == (values.tolist(), names)
    for row, cause in [
        ("z 1 nan", "'nan' at line 402"),
        ("z 1 2 3", "ragged: .*line 402"),
        ("Total 1 2", "total"),
    ]:
        with pytest.raises(ProblemError, match=cause):
            load_problem(MATRIX, text + (row + " 1" * 38).replace(" ", sep))


def test_excels_unicode_text(load_problem, tmp_path):
    (tmp_path / "t.csv").write_bytes("arm\tmean\r\nbéta\t1\r\nc\t0\r\n".encode("utf-16"))
    assert load_problem(GAUSSIAN).labels == ("béta", "c")


def test_unreadable_files_are_refused(load_problem, tmp_path, monkeypatch):
    with pytest.raises(ProblemError, match=r"t\.csv: no such file"):
        load_problem(MATRIX)
    (tmp_path / "t.csv").write_bytes("béta,1\n".encode("cp1252"))
    with pytest.raises(ProblemError, match="save it as UTF-8"):
        load_problem(MATRIX)
    monkeypatch.setattr(csv_reader, "MAX_MEGABYTES", 1)
    with pytest.raises(ProblemError, match="limit of 1 MB"):
        load_problem(MATRIX, "5,2\n" * 300_000)


def test_npy_tables(load_problem, tmp_path, monkeypatch):
    problem, file = MATRIX.replace("csv", "npy"), tmp_path / "t.npy"
    for array in (ARMS, np.asfortranarray(ARMS), ARMS.astype(">f4")):
        np.save(file, array)
        assert load_problem(problem).payoff.tolist() == ARMS.tolist()
    monkeypatch.setattr(tables, "MAX_ENTRIES", 5)
    for array, cause in [
        (ARMS, "limit is 5"),
        (ARMS.astype(object), "array of numbers"),
        (ARMS * 1j, "real numbers"),
        (np.array([[1, np.nan]]), "row 1, column 2"),
    ]:
        np.save(file, array)
        with pytest.raises(ProblemError, match=cause):
            load_problem(problem)
    original = file.read_bytes()
    for content in (original[:-3], original.replace(b"}", b" ", 1), b"", b"1,2\n"):
        file.write_bytes(content)
        with pytest.raises(ProblemError, match="array of numbers"):
            load_problem(problem)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    shape=st.tuples(st.integers(2, 4), st.integers(1, 4)),
    seed=st.integers(0, 1000),
    scale=st.sampled_from([1, 0.25, 1e-7]),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    header=st.booleans(),
    index=st.booleans(),
)
def test_a_data_frame_is_read_back_or_refused_but_never_misread(
    tmp_path_factory, shape, seed, scale, dialect, header, index
):
    values = np.random.default_rng(seed).integers(-1, 4, shape) * scale
    file = tmp_path_factory.getbasetemp() / "frame.csv"
    frame = pd.DataFrame(values)
    frame.to_csv(file, sep=dialect[0], decimal=dialect[1], header=header, index=index)
    explicit_layout = TableLayout(shape[1], header, index)
    assert tables.read_table(file, explicit_layout).values.tolist() == values.tolist()
    try:
        actual = tables.read_table(file, TableLayout(shape[1])).values
    except ProblemError as error:
        assert "could be" in str(error)
    else:
        assert actual.tolist() == values.tolist()


def get_values(game):
    return (game.payoff if game.problem["model"] == "matrix" else game.means).tolist()


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_table_is_read_correctly_or_refused_with_its_line(name):
    try:
        game = load(REFERENCE / f"{name}.toml")
    except ProblemError as error:
        assert EXPECTED[name]["may_refuse"]
        assert "line " in str(error).lower()
    else:
        assert get_values(game) == EXPECTED[name]["table"]


@pytest.mark.parametrize(
    "problem, text, setting, expected",
    [
        (MATRIX, "drug,10,20\nA,0.3,0.5\nB,0.7,0.1", "header = true", [[0.3, 0.5], [0.7, 0.1]]),
        (MATRIX, "2024,2023\n3,5\n7,1", "header = true", [[3, 5], [7, 1]]),
        (MATRIX, "case,x\n101,0.3\n102,0.5\n103,0.4", "index = true", [[0.3], [0.5], [0.4]]),
        (GAUSSIAN, "a;1.250\nb;980", 'decimal = ","', [1250, 980]),
        (GAUSSIAN, "a;1.250\nb;980", 'decimal = "."', [1.25, 980]),
        (GAUSSIAN, 'a,"1,250,000.5"\nb,980', 'decimal = "."', [1250000.5, 980]),
        (GAUSSIAN, "Nord,9\nOst,5\nWest,1\nGesamt,15", "totals = true", [9, 5, 1]),
        (GAUSSIAN, "a,9\nb,5\nAll,14", "totals = false", [9, 5, 14]),
        (MATRIX, "x,y,total\n5,2,7\n3,1,4", 'columns = ["y", "x"]', [[2, 5], [1, 3]]),
        (GAUSSIAN, "arm,n,mean\na,5,0.5\nb,NA,2", 'columns.means = ["Mean"]', [0.5, 2]),
    ],
)
def test_the_error_names_the_key_that_selects_a_reading(
    load_problem, problem, text, setting, expected
):
    with pytest.raises(ProblemError, match=setting.split()[0].split(".")[0] + " = "):
        load_problem(problem, text)
    assert get_values(load_problem(problem + setting)) == expected


@pytest.mark.parametrize(
    "setting, cause",
    [('columns = ["z"]', "its header is 'x, y'"), ("columns = [1]", "column names in quotes")],
)
def test_invalid_columns_are_refused(load_problem, setting, cause):
    with pytest.raises(ProblemError, match=cause):
        load_problem(MATRIX + setting, "x,y\n5,2\n3,1\n")


def test_a_row_between_two_stray_quotes_is_not_dropped(load_problem):
    with pytest.raises(ProblemError, match="Line 3"):
        load_problem(GAUSSIAN, 'arm,mean,note\na,0.9,"12 inch\nb,0.5,5"\nc,0.3,ok\n')


def test_numbers_keep_their_typed_values(load_problem):
    game = load_problem(GAUSSIAN, "1/3\n0.1000000000000000000001\n0.25\n")
    assert game.problem["means"] == ["1/3", "0.1000000000000000000001", 0.25]


def test_a_users_file_takes_precedence_over_the_bundled_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "three-arm.toml").write_text('model = "gaussian"\nmeans = [4, 2]')
    assert load("three-arm").means.tolist() == [4, 2]


@pytest.mark.parametrize("labels", [["5 mg", "9 mg"], ["arm(1)", "arm(2)"], ["1A", "north"]])
def test_a_data_frame_and_its_csv_file_have_the_same_labels(load_problem, labels):
    frame = pd.DataFrame({"dose": labels, "mean": [0.5, 0.25], "note": ["seen", "seen"]})
    assert bandit(frame).labels == tuple(labels)
    assert load_problem(GAUSSIAN, frame.to_csv(index=False)).labels == tuple(labels)


def test_a_quoted_label_may_have_a_line_break(load_problem):
    assert load_problem(GAUSSIAN, '"a\nb",0.5\nc,0.25\n').labels == ("a\nb", "c")


@pytest.mark.parametrize(
    "problem, text, key",
    [
        *(
            (GAUSSIAN, f"site,mean\nA,5\nB,3\nC,1.5\n{row}", "totals")
            for row in ("Overall mean,3", "Avg,3", "All sites,2.9", "Gesamt,9.6", "Mittel,3.2")
        ),
        (GAUSSIAN, "arm,rate\nA,33.3%\nB,33.4%\nC,33.2%\nEveryone,100%", "totals"),
        (GAUSSIAN, "mean\n5\n3\n1\n\n9", "totals"),
        (GAUSSIAN, "A,B,C,All arms\n5,3,1,9", "columns"),
        (MATRIX, ",a,b,Gesamt\nx,1,5,6\ny,4,0,4\nz,2,7,9", "columns"),
        (MATRIX, "a,b\n7,3,5\n2,4,0\n9,1,1", "index"),
        (GAUSSIAN, "Trial 7\nA 0.5\nB 0.3", "header"),
    ],
)
def test_a_summary_or_a_title_never_becomes_data(load_problem, problem, text, key):
    with pytest.raises(ProblemError, match=key):
        load_problem(problem, text)


def test_a_short_header_stands_above_a_row_index(load_problem):
    game = load_problem(MATRIX + "index = true", "a,b\n7,3,5\n2,4,0\n9,1,1")
    assert game.payoff.tolist() == [[3, 5], [4, 0], [1, 1]]


@pytest.mark.parametrize("labels", [("#1", "#2", "#3", "#4"), ("A", "B", "C", "D")])
def test_a_series_of_labels_is_data_whatever_its_values(load_problem, labels):
    rows = [f"{label},{mean}" for label, mean in zip(labels, (5, 3, 1, 9))]
    game = load_problem(GAUSSIAN, "\n".join(["site,mean", *rows]))
    assert (game.labels, game.means.tolist()) == (labels, [5, 3, 1, 9])
