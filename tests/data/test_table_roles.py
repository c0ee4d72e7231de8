"""Files that could be misread in silence, and refusals whose advice is followed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from jaxcore.columns import BLANK, as_column
from jaxcore.data.classes import Classes, imagenet, numbered
from jaxcore.data.listing import list_images
from jaxcore.data.tables import text
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.outputs import read_if_labelled
from jaxcore.errors import InputError
from tests.support.tables import (
    ABOUT,
    FILES,
    LOGIT,
    NAMES,
    TRUTH,
    WORDS,
    N,
    P,
    Y,
    Z,
    check,
    columns,
    new_rows,
    read,
    save,
    source,
    write,
)

BINARY = np.column_stack([0 * LOGIT, LOGIT])


def pictures():
    Path("flat").mkdir()
    for name in FILES:
        Path("flat", name).write_bytes(b"")


def labels_of_images(folder="flat", **flags):
    found = list_images(source(folder, **flags))
    return np.take(found.classes.names, found.labels).tolist()


def test_swapped_headings_are_never_read_in_the_models_favour():
    save({"label": TRUTH, "prob_1": expit(-LOGIT), "prob_0": expit(LOGIT)})
    wrong = np.mean((LOGIT < 0) == TRUTH)
    with pytest.raises(InputError, match=rf"accuracy is {wrong:.1%}.*--label-base 0 alone"):
        read()
    check(read(label_base=0), -BINARY, TRUTH)
    check(read(save({"label": TRUTH, "prob_1": expit(LOGIT), "prob_0": expit(-LOGIT)})), BINARY, TRUTH)


def test_a_guessed_label_that_the_model_never_misses_is_asked_about():
    save({"verdict": np.take(NAMES, Z.argmax(axis=1))} | columns(Z, NAMES))
    with pytest.raises(InputError, match=r"'verdict' may not be the label.*100\.0%"):
        read()
    check(read(label_column="verdict"), Z, Z.argmax(axis=1))


def test_truth_and_outputs_under_the_same_headings():
    save({"id": FILES, "rust": TRUTH, "mould": 1 - TRUTH}, "y.csv")
    for scale in (expit, np.asarray):
        save({"id": FILES, "rust": scale(LOGIT), "mould": scale(Z[:, 0])})
        with pytest.raises(InputError, match="--outputs"):
            read(labels="y.csv", label_column="rust")
        check(read(labels="y.csv", label_column="rust", outputs="rust"), BINARY, TRUTH)
    with pytest.raises(InputError, match="--outputs names only the column of the label"):
        read(label_column="rust", outputs="rust")


@pytest.mark.parametrize("sep", ",\t ")
def test_rows_that_begin_with_a_hash(sep):
    signs = ["#", "a", "b"]
    labels = np.take(signs, Y)
    save({"label": labels} | columns(Z, [f"logit_{sign}" for sign in signs]), sep=sep)
    write("t.csv", f"# made by a script\n{Path('t.csv').read_text()}# the end\n")
    check(read(), names=signs)
    np.save("z.npy", Z)
    check(read("z.npy", labels=write("y.txt", "\n".join(labels)), class_names=write("n.txt", "#\na\nb")))
    names = [f"# {row}.jpg" if row % 10 == 0 else f"{row}.jpg" for row in range(3 * N)]
    save({"file": names} | columns(np.tile(Z, (3, 1)), NAMES), sep=sep)
    assert new_rows().names == names


def test_class_names_that_begin_with_a_hash():
    assert read_class_names(Path(write("n.txt", "# sizes\nS\n# 10\nL\n"))).names == ["S", "# 10", "L"]
    assert read_class_names(Path(write("n.txt", "# a\n# b\n"))).names == ["# a", "# b"]
    assert read_class_names(imagenet(), None) is imagenet()


def test_none_is_a_value():
    smoking = ["None", "None", "None", "Light", "Heavy", ""] * (N // 6)
    table = pd.DataFrame({"smoking": smoking, "label": Y} | columns(Z, NAMES))
    table.replace("", None).to_parquet("t.parquet")
    for path in (save(table), "t.parquet"):
        assert read(path).meta == {"smoking": smoking}
    assert as_column("smoking", smoking, N).values == (BLANK, "Heavy", "Light", "None")
    assert as_column("smoking", [None, np.nan, "None"], 3).codes.tolist() == [0, 0, 1]


@pytest.mark.parametrize("others", [["cat", "dog", "owl"], ["normal", "benign", "cancer"]])
def test_new_rows_of_other_classes_are_refused(others):
    np.savez("a.npz", logits=Z, class_names=others)
    for path in ("a.npz", save(columns(Z, others))):
        with pytest.raises(InputError, match=rf"{others[-1]}, not for normal.*logit_0"):
            new_rows(path)
        np.testing.assert_allclose(new_rows(path, numbered(3).names).logits, Z, atol=1e-6)
    np.testing.assert_allclose(new_rows(save(columns(Z, "logit_{}"))).logits, Z, atol=1e-6)


def test_new_rows_may_name_imagenets_classes_by_id():
    logits = np.random.default_rng(0).normal(size=(2, 1000))
    np.savez("a.npz", logits=logits[:, ::-1], class_names=imagenet().ids[::-1])
    np.testing.assert_allclose(new_rows("a.npz", imagenet().titles).logits, logits, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "row"),
    [("Total", Z.sum(0).round(1)), ("Gesamt", Z.sum(0)), ("", Z.mean(0)), ("Average", Z.mean(0).round(2))],
)
def test_a_row_of_totals_is_no_new_example(name, row):
    table = pd.DataFrame({"file": [*FILES, name]} | columns(np.vstack([Z, row]), NAMES))
    with pytest.raises(InputError, match=f"line {N + 2} sums up the other rows"):
        new_rows(save(table))
    assert new_rows(save(table[:-1])).names == FILES


def test_an_example_may_be_called_total():
    words = ["date", "vendor", "total"]
    assert new_rows(save({"name": words} | columns(Z[:3], NAMES))).names == words


def test_labels_in_a_file_of_arrays():
    np.savetxt("t.csv", np.column_stack([range(N), P]), "%.8g", ",")
    np.savez("set.npz", test_images=np.zeros((N, 4, 4)), test_labels=Y[:, None], val_labels=Y[:50, None])
    with pytest.raises(InputError, match=r"set\.npz.*test_labels.*--label-column"):
        read(labels="set.npz")
    check(read(labels="set.npz", label_column="test_labels"))
    with pytest.raises(InputError, match="no 'train_labels'"):
        read(labels="set.npz", label_column="train_labels")
    with pytest.raises(InputError, match="Save images as files"):
        read("set.npz", label_column="test_labels")
    np.savez("y.npz", labels=Y[::-1], files=FILES[::-1], patient=ABOUT["patient"][::-1])
    run = read(save({"file": FILES} | columns(Z, NAMES)), labels="y.npz")
    check(run)
    assert run.meta == {"patient": ABOUT["patient"]}


def test_one_hot_labels():
    hot = np.eye(3)[Y]
    save({"image": FILES} | columns(P, NAMES))
    dummies = pd.get_dummies(pd.DataFrame({"image": FILES, "dx": WORDS}), columns=["dx"])
    for table in ({"image": FILES} | columns(hot, NAMES), dummies[::-1], columns(hot, NAMES)):
        check(read(labels=save(table, "y.csv")))
    check(read(labels=save(hot, "y.csv", header=False)))
    save({"image": FILES, "sex": ABOUT["sex"]} | columns(hot, NAMES), "y.csv")
    with pytest.raises(InputError, match=r"y\.csv, line \d+ must have one 1.*FIRST:LAST"):
        read(labels="y.csv")
    check(read(labels="y.csv", label_column="normal:malignant"))
    check(read(save(columns(hot, [f"is_{name}" for name in NAMES]) | columns(P, NAMES)), label_column="is_*"))


def test_one_hot_metadata_is_not_taken_for_the_label():
    pictures()
    save({"image": FILES, "dx": WORDS, "male": ABOUT["sex"], "female": 1 - ABOUT["sex"]}, "y.csv")
    with pytest.raises(InputError, match="--label-column with one of dx"):
        labels_of_images(labels="y.csv")


@pytest.mark.parametrize("ours", "\\/")
@pytest.mark.parametrize("theirs", "\\/")
def test_paths_with_backslashes(ours, theirs):
    paths = [f"val|batch{row % 3}|{row // 3}.jpg" for row in range(N)]
    save({"file": [path.replace("|", ours) for path in paths]} | columns(Z, NAMES))
    table = pd.DataFrame({"file": [path.replace("|", theirs) for path in paths], "label": WORDS})
    check(read(labels=save(table[::-1], "y.csv")))
    with pytest.raises(InputError, match=r"0\.jpg could be several rows"):
        read(labels=save({"file": [f"{row}.jpg" for row in range(N)], "label": WORDS}, "y.csv"))


def test_the_class_in_each_path():
    paths = [f"val\\{word}\\{name}" for word, name in zip(WORDS, FILES, strict=True)]
    table = {"image_path": paths, "camera": np.take(["north", "south"], ABOUT["sex"])}
    run = read(save(table | columns(P, NAMES)))
    check(run, names=NAMES)
    assert (run.names, list(run.meta)) == (paths, ["camera"])
    order = np.argsort(NAMES)
    np.savez("a.npz", logits=Z[:, order], image_path=paths)
    for path in ("a.npz", save(table | columns(Z[:, order], "logit_{}"))):
        with pytest.raises(InputError, match="folder is its class, pass --label-column 'image_path'"):
            read(path)
        check(read(path, label_column="image_path"), Z[:, order], np.argsort(order)[Y], sorted(NAMES))


def test_labels_in_json():
    pictures()
    stems, words = [name[:-4] for name in FILES], WORDS.tolist()
    for data in (
        {"classes": NAMES, "labels": dict(zip(stems, Y.tolist(), strict=True))},
        {"classes": None, "labels": {stem: {"label": word} for stem, word in zip(stems, words, strict=True)}},
        dict(zip(FILES, words, strict=True)),
    ):
        assert labels_of_images(labels=write("y.json", json.dumps(data))) == words
    with pytest.raises(InputError, match=r"y\.json: im000 has no label"):
        labels_of_images(labels=write("y.json", json.dumps({"labels": dict.fromkeys(stems)})))
    write("y.json", json.dumps([{"file": f, "label": w} for f, w in zip(FILES, words, strict=True)]))
    with pytest.raises(InputError, match=r"Save it as CSV.*read_json"):
        labels_of_images(labels="y.json")
    assert labels_of_images(labels=save(pd.read_json("y.json"), "y.csv")) == words


def test_label_studios_names():
    pictures()
    uploads = [f"/data/upload/1/{row * 7919:08x}-{name}" for row, name in enumerate(FILES)]
    flags = {
        "labels": save({"choice": WORDS, "id": range(N), "image": uploads}, "y.csv"),
        "label_column": "choice",
    }
    assert labels_of_images(**flags) == WORDS.tolist()
    check(read(save({"file": FILES} | columns(Z, NAMES)), **flags))
    save({"choice": WORDS, "image": [f"20240101-{name}" for name in FILES]}, "y.csv")
    with pytest.raises(InputError, match=r"names none.*20240101-im000\.png.*such as im000\.png"):
        labels_of_images(**flags)


OTHER = softmax(Z[::-1], axis=1)


@pytest.mark.parametrize(
    ("table", "offered", "outputs"),
    [
        (columns(P, "small_p{}") | columns(OTHER, "large_p{}"), "'small_p*'", "small_p*"),
        (columns(Z, "logit_a_{}") | columns(-Z, "logit_b_{}"), "'logit_a_*'", "logit_a_*"),
        (columns(P, NAMES) | columns(OTHER, [f"{name}.1" for name in NAMES]), "FIRST:LAST", "2:4"),
    ],
)
def test_models_side_by_side(table, offered, outputs):
    for kind in ("auto", "probabilities"):
        with pytest.raises(InputError, match="several models") as refusal:
            read(save({"label": Y} | table), kind=kind)
        assert f"--outputs {offered}" in str(refusal.value)
    check(read(outputs=outputs))


def test_a_stray_label_makes_no_measure_a_class():
    with pytest.raises(InputError, match="for the 4 classes that the labels name"):
        read(save({"label": [3, *Y[1:]], "offset": Z[::-1, 0] + 0.5} | columns(Z, "logit_{}")))


def test_a_label_that_heads_no_column_is_named():
    with pytest.raises(InputError, match="the label 'cancer' is not one of"):
        read(save({"label": np.take(["normal", "benign", "cancer"], Y)} | columns(Z, NAMES)))


@pytest.mark.parametrize("above", ["", "My results\n\n", "Results,,\n,,\n", "# by a script\n# today, at 5\n"])
def test_every_kind_of_table_finds_its_header_alike(above):
    def titled(table, path):
        return write(path, above + pd.DataFrame(table).to_csv(index=False))

    labels = titled({"scan": FILES[::-1], "grade": Y[::-1]}, "y.csv")
    names = titled({"index": range(3), "name": NAMES}, "n.csv")
    outputs = titled({"scan": FILES} | columns(Z, "{}"), "t.csv")
    check(read(outputs, labels=labels, class_names=names), names=NAMES)


def test_a_table_is_read_once(monkeypatch):
    opened, read_lines = [], text.read_lines
    monkeypatch.setattr(
        text, "read_lines", lambda path, *rest: opened.append(path) or read_lines(path, *rest)
    )
    codes = ["250.10", "250.1"] * (N // 2)
    run = read_if_labelled(source(save({"code": codes, "label": Y} | columns(P, NAMES))), Classes(NAMES))
    check(run)
    assert (run.meta, opened) == ({"code": codes}, [Path("t.csv")])
    assert read_if_labelled(source(save(columns(P, NAMES))), Classes(NAMES)) is None


def test_a_header_alone_is_refused():
    np.savez("a.npz", logits=Z, labels=Y)
    write("t.csv", "id,label\n")
    for path, flags in [("t.csv", {}), ("a.npz", {"labels": "t.csv"}), ("a.npz", {"class_names": "t.csv"})]:
        with pytest.raises(InputError, match=r"t\.csv (has a header, but no rows|must name two)"):
            read(path, **flags)
