"""Tables and arrays as pandas, NumPy, Keras, timm, scikit-learn, R and Excel save them."""

import csv
import gzip
import io
import json
import logging
import re
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.special import expit, softmax

import jaxcore
from jaxcore.data.listing import list_images
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.class_names import classes_from, read_class_names
from jaxcore.data.tables.text import csv_text
from jaxcore.errors import InputError
from jaxcore.sources.opening import open_run
from tests.support import slow
from tests.support.tables import (
    ABOUT,
    FILES,
    LOGIT,
    NAMES,
    RANDOM,
    TRUTH,
    WORDS,
    N,
    P,
    Y,
    Z,
    check,
    columns,
    model,
    new_rows,
    read,
    save,
    source,
    write,
)

Z12, Y12 = model(12)
VOTES = np.array([RANDOM.multinomial(10, row) for row in P])


@slow
@pytest.mark.parametrize("stray", ABOUT)
def test_no_stray_column_becomes_a_class(stray):
    """Each is kept as metadata, or the user is asked; only under bare headings may it come to that."""
    asked = []
    for values, titles in [(Z, NAMES), (P, NAMES), (Z, "logit_{}"), (P, "prob_class_{}"), (Z, "{}")]:
        for labels in (Y, WORDS) if titles == NAMES else (Y,):
            outputs, about = columns(values, titles), {stray: ABOUT[stray]}
            for table in ({**about, "label": labels, **outputs}, {**outputs, **about, "label": labels}):
                try:
                    run = read(save(table))
                except InputError as error:
                    asked.append((titles, str(error)))
                    run = read(outputs=",".join(NAMES))
                check(run)
                assert list(run.meta) == [stray]
    assert not asked or stray in ("age", "weight", "entropy", "part")
    assert all(titles == NAMES and "--outputs" in message for titles, message in asked)


def test_the_columns_of_a_report(caplog):
    table = {"file": FILES, "hospital": ABOUT["hospital"], "patient": ABOUT["patient"], "label": Y}
    with caplog.at_level(logging.INFO):
        run = read(save(table | columns(Z, NAMES)))
    check(run, names=NAMES)
    assert run.names == FILES
    assert run.meta == {"hospital": [str(h) for h in ABOUT["hospital"]], "patient": ABOUT["patient"]}
    assert caplog.messages == [
        f"Read t.csv: 120 rows of logits for 3 classes, top-1 accuracy {np.mean(Z.argmax(1) == Y):.1%}.\n"
        "  Outputs: normal, benign, malignant; label: label; name: file."
    ]


GUESS = Z.argmax(axis=1)
READ = {
    "predictions": {"image_index": range(N), "true_label": Y, "predicted_label": GUESS}
    | columns(P, "prob_class_{}"),
    "a label by another name": {"severity": Y, "pred_class": GUESS} | columns(P, "prob_{}"),
    "both kinds": {"label": Y} | columns(P, "prob_{}") | columns(Z, "logit_{}"),
    "features beside": {"y": Y} | columns(Z12, "feat_{}") | columns(Z, "logit{}"),
    "the true class's again": {"label": Y, "logit_true": Z[range(N), Y]}
    | columns(Z, [f"logit_{name}" for name in NAMES]),
    "run columns": {"lr": 0.001, "epoch": 3, "loss": ABOUT["entropy"], "label": WORDS}
    | columns(P, [f"p_{name}" for name in NAMES]),
    "tidymodels": {".pred_class": np.take(NAMES, GUESS)}
    | columns(P, [f".pred_{name}" for name in NAMES])
    | {"truth": WORDS},
    "caret": {"pred": np.take(NAMES, GUESS), "obs": WORDS} | columns(P, NAMES) | {"rowIndex": range(N)},
    "suffixes": {"Actual": WORDS} | columns(P, [f"{name} probability" for name in NAMES]),
    "brackets": {"Actual": WORDS} | columns(P, [f"P({name})" for name in NAMES]),
    "percent cells": {"label": Y} | columns(np.char.mod("%.4f%%", 100 * P), NAMES),
    "timm": {"filename": FILES, "label": Y, "prob": list(np.float32(P))},
    "numbers among words": {"label": np.take(["1", "2", "3+"], Y)} | columns(P, ["1", "2", "3+"]),
    "grades": {"label": np.take(["G1", "G2", "G3"], Y)} | columns(Z[:, ::-1], ["G3", "G2", "G1"]),
    "lists": {"label": Y, "logits": Z.tolist()},
    "tensors": {"label": Y, "logits": [f"tensor({row})" for row in Z.tolist()]},
    "a name and its index": {"label": Y, "true_class": WORDS} | columns(Z, NAMES),
}


@pytest.mark.parametrize("case", READ)
def test_tables_that_need_no_flag(case):
    check(read(save(READ[case])))
    check(read(save(READ[case], index=True, sep="\t")))
    pd.DataFrame(READ[case]).iloc[::-1].iloc[::-1].to_parquet("t.parquet", index=True)
    check(read("t.parquet"))


def test_headers_of_numbers():
    for parts in ([pd.DataFrame(Z), pd.Series(Y)], [pd.Series(Y), pd.DataFrame(Z)]):
        check(read(save(pd.concat(parts, axis=1))))
        check(read(save(pd.concat(parts, axis=1), index=True)))
    check(read(save(np.column_stack([Z, Y]))))
    check(read(save(columns(P, [3, 5, 8]) | {"digit": np.take([3, 5, 8], Y)})), names=["3", "5", "8"])
    np.savetxt("t.csv", np.column_stack([[[0, 1, 0, 1], *np.column_stack([P, Y])]]), "%g", ",")
    assert len(read().labels) == N + 1


def test_r_and_excel():
    table = pd.DataFrame(columns(Z, NAMES) | {"label": WORDS}, index=np.arange(N).astype(str))
    check(read(save(table, "t.txt", index=True, index_label=False, sep=" ", quoting=csv.QUOTE_NONNUMERIC)))
    table = table.assign(site="Zürich")
    assert read(save(table, "t.txt", sep="\t", encoding="utf-16")).meta["site"][0] == "Zürich"
    save(table, sep=";", decimal=",", encoding="cp1252")
    with pytest.raises(InputError, match=r"t\.csv is not UTF-8.*--encoding"):
        read()
    check(read(encoding="cp1252"))
    header, rest = table.to_csv(index=False).split("\n", 1)
    check(read(write("t.csv", f"{header}\n(logit),(logit),(logit),,\n{rest}")), names=NAMES)
    check(read(write("t.csv", f"{header}\nlogit,logit,logit,class,name\n{rest}")), names=NAMES)
    check(read(save(table, "t.csv.gz")))
    Path("cut.csv.gz").write_bytes(gzip.compress(rest.encode())[:-40])
    with pytest.raises(InputError, match=r"cut\.csv\.gz.*cut short"):
        read("cut.csv.gz")


def test_a_row_longer_than_the_csv_modules_limit():
    logits = RANDOM.normal(size=(2, 1400))
    np.savetxt("t.csv", np.column_stack([logits, range(2)]), "%.99f", ",")
    check(read(), logits, range(2))


@pytest.mark.parametrize(
    "table",
    [
        {"label": TRUTH, "logit": LOGIT, "prob": expit(LOGIT)},
        {"patient_id": ABOUT["number"], "prob": expit(LOGIT), "label": TRUTH},
        {"y_true": TRUTH == 1, "y_pred": LOGIT > 0, "y_score": LOGIT},
        {"y_true": 2 * TRUTH - 1, "y_pred": expit(LOGIT)},
        {"label": TRUTH, "sex": ABOUT["sex"], "risk": expit(LOGIT)},
        {"label": TRUTH, "age": ABOUT["age"], "prob_0": expit(-LOGIT)},
        {"label": np.take(["cat", "dog"], TRUTH), "p_cat": expit(-LOGIT)},
        {"label": np.take(["No", "Yes"], TRUTH), "probability": expit(LOGIT)},
        {"label": TRUTH == 1, "a": expit(-LOGIT), "b": expit(LOGIT)},
    ],
    ids=",".join,
)
def test_binary_models(table):
    check(read(save(table)), np.column_stack([0 * LOGIT, LOGIT]), TRUTH)


def test_binary_arrays():
    both = np.column_stack([0 * LOGIT, LOGIT])
    np.save("y.npy", TRUTH == 1)
    for values in (expit(LOGIT), expit(LOGIT)[:, None], LOGIT):
        np.save("p.npy", values)
        check(read("p.npy", labels="y.npy"), both, TRUTH)
        check(read(save(values), labels=save(TRUTH == 1, "y.csv")), both, TRUTH)
        check(read(save(values, header=False), labels="y.npy"), both, TRUTH)
    table = save({"label": np.take(["dog", "cat"], TRUTH), "prob": expit(LOGIT)})
    with pytest.raises(InputError, match=r"may be for 'cat' or for 'dog'.*--class-names"):
        read(table)
    check(read(table, class_names=write("n.txt", "dog\ncat")), both, TRUTH)


TOP = -np.sort(-softmax(Z12, axis=1))[:, :3]
ASKED = {
    "two models": (
        {"label": Y} | columns(Z, "a_logit_{}") | columns(-Z, "b_logit_{}"),
        {"outputs": "a_*"},
    ),
    "two labels": ({"label": GUESS, "true_label": Y} | columns(Z, NAMES), {"label_column": "true_label"}),
    "no label heading": (
        {"site": ABOUT["hospital"], "grade": Y} | columns(P, NAMES),
        {"label_column": "grade"},
    ),
    "a repeated id": ({"id": ABOUT["patient"], "label": Y} | columns(Z, NAMES), {"name_column": "none"}),
    "percentages": ({"label": Y} | columns(100 * P, NAMES), {"kind": "probabilities"}),
    "a range": ({"age": ABOUT["age"], "label": Y} | columns(Z, NAMES), {"outputs": "normal:malignant"}),
    "positions": ({"age": ABOUT["age"], "label": Y} | columns(Z, NAMES), {"outputs": "3:5"}),
}


@pytest.mark.parametrize("case", ASKED)
def test_the_message_names_the_flag_that_settles_it(case):
    table, flags = ASKED[case]
    with pytest.raises(InputError, match=rf"t\.csv.*--{next(iter(flags)).replace('_', '-')}"):
        read(save(table))
    check(read(**flags))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"label": Y, "hospital": ABOUT["hospital"]} | columns(VOTES, NAMES), "cannot tell|counts"),
        ({"label": Y} | columns(VOTES, NAMES), "look like counts.*--kind probabilities"),
        ({"label": Y} | columns(TOP, "prob_{}"), "top classes"),
        ({"label": TRUTH, "pred": LOGIT > 0, "score": expit(abs(LOGIT))}, "top classes"),
        ({"site": ABOUT["hospital"] - 1} | columns(P, NAMES), "'site' may not be the label"),
        ({"sex": ABOUT["sex"], "label": ["?", *WORDS[1:]]} | columns(Z, NAMES), "line 2: the label '?"),
        ({"label": [*TRUTH, ""], "prob": [*expit(LOGIT), expit(LOGIT).sum()]}, "line 122 has no label"),
        ({"label": Y, "prob": P.max(axis=1)}, "each of its 3 classes"),
        ({"label": TRUTH, "age": ABOUT["age"]}, "--outputs"),
        ({"label": TRUTH, "age": ABOUT["age"], "margin": LOGIT}, "--outputs"),
        (pd.DataFrame({"label": Y, "age": ABOUT["age"]} | columns(Z, NAMES))[:24], "--outputs"),
        ({"class": GUESS, "actual": Y} | columns(P, NAMES), "--label-column"),
        ({"label": Y, "prob": ["[0.1 0.2 ... 0.3]"] * N}, "--results-separate-col"),
        ({"label": Y} | columns(P, "p{}") | {"p3": np.nan}, "line 2, column 5"),
        (pd.DataFrame(columns(Z, NAMES) | {"label": Y}).T.reset_index(), "transposed"),
    ],
)
def test_what_is_not_outputs_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read(save(table))


def test_probabilities_are_never_taken_for_logits():
    nudged = P.copy()
    nudged[0] = [1, -1e-9, 0]
    np.savez("a.npz", probabilities=nudged, labels=Y)
    np.testing.assert_allclose(softmax(read("a.npz").logits, axis=1), nudged, atol=1e-6)
    nudged[0] = [1.02, -0.02, 0]
    for key, values in [("x", nudged), ("x", 5 * P), ("probs", P * ABOUT["hospital"][:, None]), ("x", VOTES)]:
        np.savez("a.npz", labels=Y, **{key: values})
        with pytest.raises(InputError, match="--kind"):
            read("a.npz")
    for values in (np.log(P), Z + 20, np.maximum(Z, 0)):
        np.savez("a.npz", outputs=values, labels=Y)
        check(read("a.npz"), values)


def test_classes_named_by_digits():
    folders = sorted(map(str, range(12)))
    written = np.take(folders, Y12)
    for labels in (written, written.astype(int)):
        np.savez("a.npz", logits=Z12, labels=labels, class_names=folders)
        check(read("a.npz"), Z12, Y12, folders)
        run = read(save(columns(Z12, folders) | {"label": labels}))
        check(run, Z12[:, np.argsort(np.int32(folders))], written.astype(int))
    keras = write("n.json", json.dumps({name: index for index, name in enumerate(folders)}))
    np.savez("a.npz", logits=Z12, labels=Y12, class_names=folders)
    for path in ("a.npz", save(columns(Z12, folders) | {"label": Y12})):
        with pytest.raises(InputError, match=r"if the labels count.*--label-base 0"):
            read(path)
        check(read(path, label_base=0, class_names=keras), Z12, Y12, folders)
    np.savez("a.npz", logits=Z12, labels=written)
    check(read("a.npz", class_names=keras), Z12, Y12, folders)
    for titles in ("{}", folders, [f"prob_{name}" for name in folders]):
        check(read(save(columns(Z12, titles) | {"label": written}), class_names=keras), Z12, Y12, folders)
        np.testing.assert_allclose(new_rows("t.csv", folders).logits, Z12, atol=1e-6)


def test_columns_are_matched_by_name():
    backwards = write("n.txt", "\n".join(name.title() for name in NAMES[::-1]))
    for labels in (WORDS, 2 - Y):
        run = read(save(columns(Z, NAMES) | {"label": labels}), class_names=backwards)
        check(run, Z[:, ::-1], 2 - Y)
    with pytest.raises(InputError, match="if the labels count the file's columns"):
        read(save(columns(Z, NAMES) | {"label": Y}), class_names=backwards)
    with pytest.raises(InputError, match="'normal' in another place"):
        read(class_names=write("n.txt", "benign\nnormal\ncancer"))
    check(read(save(columns(Z, "abc{}") | {"label": Y}), class_names=write("n.txt", "x\ny\nz")))
    save({"age": ABOUT["age"], "id": FILES} | columns(Z[:, ::-1], NAMES[::-1]))
    assert new_rows().names == FILES
    np.testing.assert_allclose(new_rows().logits, Z, atol=1e-6)


@pytest.mark.parametrize("labels", [Y, WORDS], ids=["numbers", "words"])
def test_files_of_labels(labels):
    np.save("z.npy", Z)
    names = write("n.txt", "\n".join(NAMES))
    for series in (pd.Series(labels), pd.Series(labels, name="label")):
        for index in (True, False):
            series.to_csv("y.csv", index=index)
            check(read("z.npy", labels="y.csv", class_names=names))
    r_vector = "".join(f'"{row}","{label}"\n' for row, label in enumerate(labels, 1))
    check(read("z.npy", labels=write("y.csv", '"","x"\n' + r_vector), class_names=names))
    table = pd.DataFrame({"scan": FILES, "grade": labels, "patient": ABOUT["patient"]})
    table.to_parquet("y.parquet")
    for path in (save(table, "y.csv.gz"), "y.parquet"):
        with pytest.raises(InputError, match="--label-column with one of grade, patient"):
            read("z.npy", labels=path, class_names=names)
        run = read("z.npy", labels=path, class_names=names, label_column="grade")
        check(run)
        assert (run.names, run.meta) == (FILES, {"patient": ABOUT["patient"]})
    np.save("z.npy", Z.T)
    with pytest.raises(InputError, match="transposed"):
        read("z.npy", labels=save({"label": labels}, "y.csv"))


def test_rows_in_another_order_are_noticed():
    cases = [f"case {row}" for row in range(N)]
    save({"case": cases} | columns(Z, "logit_{}"))
    save(pd.DataFrame({"case": cases, "label": Y})[::-1], "y.csv")
    with pytest.raises(InputError, match=r"y\.csv has its rows in another order.*--name-column"):
        read(labels="y.csv")
    check(read(labels="y.csv", name_column="case"))
    np.savez("a.npz", logits=Z, files=[f"val/{case}.JPEG" for case in cases])
    check(read("a.npz", labels=save({"id": cases[::-1], "label": Y[::-1]}, "y.csv")))


def test_labels_from_class_folders():
    folders = sorted(map(str, range(12)))
    for name, label in zip(FILES, Y12, strict=True):
        Path("photos", "val", folders[label]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1)).save(Path("photos", "val", folders[label], name))
    np.savez("a.npz", logits=Z12, files=FILES)
    with pytest.raises(InputError, match=r"10 before 2\. Pass --class-names"):
        read("a.npz", labels="photos")
    check(read("a.npz", labels="photos", class_names=write("n.txt", "\n".join(folders))), Z12, Y12, folders)
    for name in folders:
        Path("photos", "val", name).rename(Path("photos", "val", f"n{name}"))
    check(read("a.npz", labels="photos"), Z12, Y12, [f"n{name}" for name in folders])


def test_the_further_columns_of_images_labels():
    Path("flat").mkdir()
    for name in FILES[:6]:
        Image.new("L", (1, 1)).save(Path("flat", name))
    table = pd.DataFrame({"lesion": ABOUT["patient"], "scan": [name[:-4] for name in FILES], "dx": WORDS})
    save(table[5::-1].assign(site="Zürich"), "y.csv", encoding="cp1252")
    with pytest.raises(InputError, match="--label-column with one of lesion, dx, site"):
        list_images(source("flat", labels="y.csv", encoding="cp1252"))
    found = list_images(source("flat", labels="y.csv", encoding="cp1252", label_column="dx"))
    assert np.take(found.classes.names, found.labels).tolist() == WORDS[:6].tolist()
    assert found.meta == {"lesion": ABOUT["patient"][:6], "site": ["Zürich"] * 6}


def test_metadata_of_arrays_and_of_a_test_set():
    about = {"patient": np.arange(N) // 2, "hospital": np.take([b"A", b"B"], TRUTH)}
    np.savez("a.npz", logits=Z, labels=np.eye(3)[Y], notes=np.array(FILES, object), seed=3, **about)
    with h5py.File("b.h5", "w") as file:
        for key, values in {"logits": -Z, "labels": Y, **about, "patient": about["patient"] + 0.0}.items():
            file[key] = values
    run = read("a.npz", test="b.h5")
    assert run.meta == {key: 2 * values.astype(str).tolist() for key, values in about.items()}
    save(columns(Z, NAMES) | {"label": WORDS}, "a.csv")
    save(columns(Z[Y < 2, ::-1], NAMES[::-1]) | {"label": WORDS[Y < 2]}, "b.csv")
    check(read("a.csv", test="b.csv"), np.vstack([Z, Z[Y < 2]]), [*Y, *Y[Y < 2]], NAMES)


def test_nulls_in_parquet_are_missing():
    gaps = np.arange(N) % 5 == 4
    ids = 2**53 + np.arange(N)
    table = pd.DataFrame(columns(Z, NAMES) | {"label": WORDS, "ward": "north", "patient": pd.array(ids)})
    table.loc[gaps, ["ward", "patient"]] = None
    table.astype({"label": "category", "ward": "category"}).to_parquet("t.parquet")
    check(run := read("t.parquet"))
    assert run.meta["ward"] == np.where(gaps, "", "north").tolist()
    assert run.meta["patient"] == np.where(gaps, "", ids.astype(str)).tolist()
    table.assign(label=table["label"].mask(gaps).astype("category")).to_parquet("t.parquet")
    with pytest.raises(InputError, match=r"t\.parquet, row 4 has no label"):
        read("t.parquet")


def test_other_array_files():
    save_file({"logits": Z.astype(ml_dtypes.bfloat16), "labels": Y}, "a.safetensors")
    check(read("a.safetensors"), Z.astype(ml_dtypes.bfloat16).astype(float))
    np.savez("a.npz", val_logits=Z, val_y=Y, test_logits=-Z, test_y=Y)
    with pytest.raises(InputError, match="--outputs"):
        read("a.npz")
    check(read("a.npz", outputs="val_logits", label_column="val_y"))
    with h5py.File("vast.h5", "w") as file:
        file.create_dataset("logits", (1_281_167, 21_000), "f4", chunks=(1, 1000))
    with pytest.raises(InputError, match=r"vast\.h5.*past the limit"):
        read("vast.h5")
    for name in ("a.safetensors", "a.parquet"):
        with pytest.raises(InputError, match=f"{name} is damaged"):
            read(write(name, "junk"))


def test_a_pickle_is_not_loaded_and_the_given_line_converts_it():
    pd.to_pickle({"logits": Z, "labels": Y}, "a.pkl")
    pd.DataFrame(columns(Z, NAMES) | {"label": Y}).to_pickle("b.pkl")
    for pickled, converted in [("a.pkl", "a.npz"), ("b.pkl", "b.csv")]:
        with pytest.raises(InputError, match="can run code") as refusal:
            read(pickled)
        exec(str(refusal.value).partition("Python: ")[2])
        check(read(converted))
    with pytest.raises(InputError, match=r"torch\.load\('a\.pt'"):
        read("a.pt")


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("n.json", '{"dog": 1, "cat": 0}', ["cat", "dog"]),
        ("n.json", '{"0": 10, "1": 20}', ["10", "20"]),
        ("n.txt", "{0: 'cat',\n 1: \"dog's\"}", ["cat", "dog's"]),
        ("n.txt", "['cat', 'dog']", ["cat", "dog"]),
        ("n.txt", "cat, dog", ["cat", "dog"]),
        ("n.csv", "name,index\ndog,1\ncat,0", ["cat", "dog"]),
        ("n.csv", "id,name,colour\n1.0,dog,red\n0.0,cat,blue", ["cat", "dog"]),
        ("n.csv", ",0\n0,cat\n1,dog", ["cat", "dog"]),
        ("n.csv", '"","x"\n"1","cat"\n"2","dog"', ["cat", "dog"]),
        ("n.txt", "1 star\n2 star\n3 star", ["1 star", "2 star", "3 star"]),
        ("n.txt", "grade 1\ngrade 0", ["grade 1", "grade 0"]),
        ("n.txt", "0\n1\n10\n2", ["0", "1", "10", "2"]),
    ],
)
def test_class_names(name, text, names):
    assert read_class_names(Path(write(name, text))).names == names


@pytest.mark.parametrize(
    "text", ["[" * 5000 + "]" * 5000, '{"0": "a", "2": "b"}', '[{"a": 1}, {"a": 2}]', "7"]
)
def test_what_is_not_class_names(text):
    with pytest.raises(InputError, match=re.escape("n.json")):
        read_class_names(Path(write("n.json", text)))


def test_arrays_and_frames_in_python():
    def run(logits, labels, names=None, test=(None, None), base=None):
        classes = names and classes_from("class_names", names)
        held = Held(logits, labels, *test)
        return open_run(Source(Path("logits"), held=held, class_names=classes, label_base=base))

    frame = pd.DataFrame({"hospital": ABOUT["hospital"], "y": Y} | columns(P, NAMES))
    found = run(frame, pd.Series(WORDS, dtype="category"), test=(frame.iloc[::-1, ::-1], Y[::-1]))
    check(found, np.vstack([Z, Z[::-1]]), [*Y, *Y[::-1]], NAMES)
    assert list(found.meta) == ["hospital"]
    check(run(Z, np.eye(3)[Y], {"benign": 1, "malignant": 2, "normal": 0}), names=NAMES)
    check(run(Z12, Y12, sorted(map(str, range(12))), base=0), Z12, Y12)
    check(run(expit(LOGIT), TRUTH == 1), np.column_stack([0 * LOGIT, LOGIT]), TRUTH)
    with pytest.raises(InputError, match='Pass kind="probabilities"'):
        jaxcore.evaluate(VOTES, Y)
    with pytest.raises(InputError, match=r"cannot tell which of age, .* columns alone"):
        run(pd.DataFrame({"age": ABOUT["age"]} | columns(Z, NAMES)), Y)


@slow
def test_commands_take_the_flags_and_say_what_they_read(run):
    save({"âge": ABOUT["age"], "case": FILES, "grade": Y} | columns(Z, NAMES), encoding="cp1252")
    flags = ["--outputs", "normal:malignant", "--name-column", "case", "--encoding", "cp1252"]
    method = ["--score", "ratio", "--predictor", "marginal", "--save-predictor", "p.npz"]
    said = run("evaluate", "t.csv", *flags, "--label-column", "grade", *method).stderr
    assert said.startswith("Read t.csv: 120 rows of logits for 3 classes, top-1 accuracy")
    assert "label: grade; name: case.\nColumns: âge (measure)." in said
    assert said.count("âge") == 1
    answer = run("predict", "p.npz", "t.csv", *flags, "--json")
    assert answer.stderr.startswith("Read t.csv: 120 rows of logits for 3 classes.")
    assert [row["name"] for row in json.loads(answer.stdout)["predictions"]] == FILES


def test_exports_read_back():
    names = ["a\rb", "c\nd", "e\r\nf", 'g"h,i', "j|k"]
    text = csv_text([{"class": name, f"p {names[0]}": 0.5} for name in names])
    assert list(csv.reader(io.StringIO(text, newline=""))) == [
        ["class", "p a\rb"],
        *([name, "0.5"] for name in names),
    ]
    assert pd.read_csv(io.StringIO(text))["class"].tolist() == names
