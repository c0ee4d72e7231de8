"""Another model's outputs, in every format."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.special import softmax

from jaxcore.data.tables.class_names import read_class_names
from jaxcore.errors import InputError
from tests.support.tables import read, write

LOGITS = np.float32([[2.5, -1, 0], [0, 3, -0.5], [1, 0, 4], [2, 1.5, 0]])
LABELS = [0, 1, 2, 0]
NAMES = ["cat", "big dog", "émeu"]


def check(dataset, names=None):
    np.testing.assert_allclose(softmax(dataset.logits, axis=1), softmax(LOGITS, axis=1), atol=1e-5)
    assert dataset.labels.tolist() == LABELS
    assert dataset.classes.names == (names or ["class 0", "class 1", "class 2"])


def test_arrays():
    np.savez("a.npz", Logits=LOGITS.astype(np.float16), y=np.array(LABELS)[:, None])
    check(read("a.npz"))
    np.savez("b.npz", probs=softmax(LOGITS, axis=1), labels=np.take(NAMES, LABELS), class_names=NAMES)
    check(read("b.npz"), NAMES)
    with h5py.File("c.h5", "w") as file:
        file["val/scores"], file["val/targets"], file["classes"] = LOGITS, [NAMES[y] for y in LABELS], NAMES
    check(read("c.h5"), NAMES)
    np.save("z.npy", LOGITS)
    np.save("y.npy", np.add(LABELS, 1))
    check(read("z.npy", labels="y.npy", label_base=1))


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n2\n0\n",
        "0,1,2,0",
        "Export\n\nlabel\n0\n1\n\n2\n0",
        "cat\nBig Dog\némeu\ncat",
        "a.png 0\nb.png 1\nc.png 2\nd.png 0",
    ],
)
def test_label_lists(text):
    np.save("z.npy", LOGITS)
    check(read("z.npy", labels=write("y.txt", text), class_names=write("names.txt", "\n".join(NAMES))), NAMES)


def test_labels_join_by_name():
    np.savez("z.npz", logits=LOGITS, files=["a.png", "b.png", "c.png", "d.png"])
    check(read("z.npz", labels=write("y.csv", "file,label\nd.png,0\nc.png,2\nb.png,1\na.png,0")))


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        (None, "{0},{1},{2},{y}", None),
        (None, "{y} {0:e} {1:e} {2:e}", None),
        ("# label,z0,z1,z2", "{y:e},{0},{1},{2}", None),
        (",0,1,2,label", "{i},{0},{1},{2},{y}", None),
        ("logit_2\tlogit_0\tlogit_1\tTarget\tpred", "{2}\t{0}\t{1}\t{y}\t1", None),
        ("Run 7;;\n\nFile;p_cat;p_big dog;p_émeu;True Label", "{i}.png;{c[0]};{c[1]};{c[2]};{name}", NAMES),
        ("cat,big dog,émeu,animal", "{0},{1},{2},{name}", NAMES),
        ("1,2,3,label", "{0},{1},{2},{one}", ["1", "2", "3"]),
    ],
)
def test_tables(header, row, names):
    rows = [
        row.format(*z, y=y, i=i, one=y + 1, name=NAMES[y].upper(), c=[str(v).replace(".", ",") for v in z])
        for i, (z, y) in enumerate(zip(LOGITS.tolist(), LABELS, strict=True))
    ]
    check(read(write("z.csv", "\n".join([header, *rows] if header else rows))), names)


def test_probabilities_with_exact_zeros():
    dataset = read(write("p.csv", "a,b,c,label\n1,0,0,a\n0,0.5,0.5,c"))
    np.testing.assert_allclose(dataset.logits, [[0, -1000, -1000], [-1000, -np.log(2), -np.log(2)]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,label\n0.2,0.3,0\n0.5,0.5,1", "look like probabilities, but line 2 sums to 0.5"),
        ("a,b,label\n20.5,79.5,0\n50.5,49.5,1", "look like probabilities"),
        ("a,b,label\n3.5,-1,1\n-1,3.5,2", "line 3: the label '2'.*--label-base 1"),
        ("a,b,c,label\n3.5,-1,0.5,1\n-1,3.5,0.5,2", "no label is 0.*--label-base 1"),
        ("a,b,label\n3.5,-1,0\n-1,3.5,-1", "line 3: the label '-1'"),
        ("a,b,label\n3.5,-1,0\n,3.5,1\n1.5,2.5,1", "line 3, column 1"),
        ("3.5,oops,0\n-1.5,3.5,1\n1.5,2.5,1", "line 1, column 2"),
        ("a,b,label\n3.5,-1,0\nnan,3.5,1", "line 3 holds NaN"),
        ("a,b,label\n3.5,-1,0\n1.5,3.5,1,7", "line 3 has 4 cells"),
        ("3.5,-1.5,cat\n-1.5,3.5,dog", "--class-names"),
        ("3.5,-1.5\n-1.5,3.5", "has no labels"),
        ("0,3.5,-1.5,1\n1,-1.5,3.5,0", "cannot tell which column"),
        ("file,a,b,label\nx.png,3.5,-1.5,0\nx.png,-1.5,3.5,1", "2 rows are named 'x.png'"),
        ("", "no rows"),
    ],
)
def test_unclear_tables_are_refused(text, message):
    with pytest.raises(InputError, match=rf"z\.csv.*{message}"):
        read(write("z.csv", text))


def test_unclear_arrays_are_refused():
    np.savez("pickled.npz", logits=LOGITS, labels=np.array(LABELS, object))
    np.savez("two.npz", a=LOGITS, b=LOGITS, labels=LABELS)
    np.savez("short.npz", logits=LOGITS, labels=LABELS[:3])
    np.savez("hot.npz", logits=LOGITS, labels=1 - np.eye(3)[LABELS])
    Path("cut.npz").write_bytes(Path("two.npz").read_bytes()[:200])
    with h5py.File("vast.h5", "w") as file:
        file.create_dataset("logits", (10**9, 1000), "f4", chunks=(1, 1000))
    causes = {
        "pickled.npz": "pickled",
        "two.npz": "Cannot tell",
        "short.npz": "3 labels for the 4 rows",
        "hot.npz": "Multi-label",
    }
    for name, cause in {
        **causes,
        "cut.npz": "damaged",
        "vast.h5": "past the limit",
        "none.npy": "no such file",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read(name)


def test_own_test_set():
    np.savez("a.npz", logits=LOGITS, labels=LABELS)
    np.savez("b.npz", logits=LOGITS[:2], labels=LABELS[:2])
    assert read("a.npz", test="b.npz").is_test.tolist() == [False] * 4 + [True] * 2
    with pytest.raises(InputError, match="same examples"):
        read("a.npz", test="a.npz")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "cat\r\n\r\nbig dog \r\némeu"),
        ("a.csv", 'Animals\nindex,name\n1,"big dog"\n0,cat\n2,émeu'),
        ("a.txt", "1: cat\n2: big dog\n3: émeu"),
        ("a.txt", "n00000001 cat, kitty\nn00000002 big dog\nn00000003 émeu"),
        ("a.json", '{"id2label": {"2": "émeu", "0": "cat", "1": "big dog"}}'),
    ],
)
def test_class_names(name, text):
    assert read_class_names(Path(write(name, text))).titles == NAMES
