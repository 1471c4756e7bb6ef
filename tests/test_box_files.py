import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamtrack import InputError
from siamtrack.formats.boxes import parse_box, read_boxes, read_flags

EXPECTED = [[1.5, 2, 30, 40], [5, -6, 7.25, 8]]


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "boxes.txt").write_bytes(text.encode())
        return read_boxes(tmp_path / "boxes.txt")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,30,40\n5,-6,7.25,8\n",
        "1.5\t2\t30\t40\r\n5\t-6\t7.25\t8\r\n\r\n\r\n",
        "\ufeff1.5  2 30 40\n 5 -6 7.25 8",
        "1.5, 2, 30, 40\n\n5\t-6\t7.25\t8\n",
        "1.5,\t2,\t30,\t40\n5,\t-6,\t7.25,\t8\n",
        "1,5;2;30;40\n;;;\n5;-6;7,25;8\n",
        "1,5 2 30 40\n5 -6 7,25 8\n",
        'My clip 2,,,\n\nX,Y,W,H\n"1.5","2","30","40",\n5,-6,7.25,8\n',
        "frame,time,id,x,y,w,h,score,lost\n0,0,0,1.5,2,30,40,1,0\n1,0.1,0,5,-6,7.25,8,0.9,0\n",
        "Clip 2\n1.5,2,30,40\n5,-6,7.25,8\n",
        "width;height;left;top\n30;40;1.5;2\n7.25;8;5;-6\n",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text).tolist() == EXPECTED


@given(
    st.lists(st.lists(st.floats(-1e5, 1e5) | st.just(np.nan), min_size=4, max_size=4), min_size=1, max_size=5),
    st.sampled_from([",", "\t", " ", ";", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_boxes_survive_any_separator(tmp_path_factory, rows, separator, ending):
    path = tmp_path_factory.getbasetemp() / "boxes.txt"
    path.write_bytes("".join(separator.join(map(repr, row)) + ending for row in rows).encode())
    np.testing.assert_array_equal(read_boxes(path), rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n1,2,3\n1,2,3,4,5\n", "line 2: expected 4 values, found 3"),
        ("1,2,3,4\n\n1,2,x,4\n", "line 3: 'x'"),
        ("x1,2,3,4\n1,2,3,4\n", "line 1: 'x1'"),
        ("1,2,3,4\n1,2,inf,4\n", "line 2: 'inf'"),
        ("1,2,3,4\n1,,3,4\n", "line 2: ''"),
        ("1,2,3,4\n[1,2],3,4\n", "line 2"),
        ("1,2,3,4\ntrue,2,3,4\n", "line 2"),
        ("x1,y1,x2,y2\n1,2,3,4\n", "line 1: the columns are corners"),
        ("", "no rows"),
    ],
)
def test_faults_name_the_file_and_line(read, text, message):
    with pytest.raises(InputError, match=f"boxes.txt.*{message}"):
        read(text)


def test_flags_in_a_row_or_a_column(tmp_path):
    for text in ("0,1,8", "\ufeff0\r\n1\r\n8\r\n\r\n", "0 1\t8"):
        (tmp_path / "flags").write_bytes(text.encode())
        assert read_flags(tmp_path / "flags").tolist() == [0, 1, 8]
    for text in ("0\n10\n", "0\nx\n"):
        (tmp_path / "flags").write_text(text)
        with pytest.raises(InputError, match="line 2"):
            read_flags(tmp_path / "flags")


@pytest.mark.parametrize("text", ["1.5,2,30,40", "1.5 2 30 40", "(1.5, 2, 30, 40)", "[1.5,2,30,40]", "1,5;2;30;40"])
def test_boxes_as_people_type_them(text):
    assert parse_box(text) == EXPECTED[0]
