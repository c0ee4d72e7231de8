"""The training counts that PAS reads, from files as people write them."""

import pytest

from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from tests.support import small_groups

pytestmark = small_groups


PETS = Classes(["cat", "dog", "eel"])


@pytest.mark.parametrize(
    "text",
    [
        "class,count\ncat,1200\ndog,30\neel,2",
        "eel 2\nCat 1200\ndog 30",
        "   1200 cat\n     30 dog\n      2 eel",
        "0,1200\n1,30\n2,2",
        "Art;Anzahl\ncat;1.200\ndog;30\neel;2\nTotal;1.232",
        'id,species,count\n1,cat,"1,200"\n2,dog,30\n3,eel,2.0',
    ],
)
def test_counts_as_people_write_them(tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    assert class_counts_from(tmp_path / "counts.csv").of(PETS).tolist() == [1200, 30, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cat,5\ndog,3", "no training example to eel"),
        ("cat,5\ndog,3\neel,0", "no training example to eel"),
        ("cat,5\ndog,3\nemu,1", "line 3: the label 'emu'"),
        ("cat,5\ndog,3\neel,1\ncat,2", "line 4: cat has a count already"),
        ("cat,5\ndog,-3\neel,1", "line 2: '-3' is not a count"),
        ("cat,5,1\ndog,3,1\neel,1,1", "just a class and a count"),
    ],
)
def test_faulty_counts_name_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "counts.csv").write_text(text)
    with pytest.raises(InputError, match=rf"counts\.csv.*{cause}"):
        class_counts_from(tmp_path / "counts.csv").of(PETS)
