"""The review on the Fix page: no decision is lost or misapplied, and every key can be undone."""

import csv
import hashlib
import json
import shutil

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image, ImageOps

import jaxcore
from jaxcore.analysis.findings.labels import SuspectLabels
from tests.analysis.conftest import of_kind
from tests.browser.conftest import AWKWARD
from tests.browser.reading import go, settle
from tests.support import contents, quick_site, read_shard, seeded, slow
from tests.support.dark_photos import COLOURS, colours, dark_folder, retrained
from tests.support.scenes import ONE

CLASSES = ["cat", "dog", "kelpie", "=fox, red"]
LOGITS, LABELS = seeded(400, 4)
LABEL_BAR = ".review-bar[data-question=label]"
COPY_BAR = ".review-bar[data-question=copy]"


def table_site(out, logits=LOGITS, **options):
    """The Fix page of outputs without names."""
    how = {"class_names": CLASSES, "resplits": 2, **ONE, **options}
    return quick_site(logits, LABELS, out, **how).with_name("fix.html")


def photo_site(folder, out="site", model=colours, **options):
    how = {"model": model, "trained_on": folder / "train", "resplits": 2, **COLOURS, **options}
    return quick_site(folder / "photos", out=folder / out, **how).with_name("fix.html")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return table_site(tmp_path_factory.mktemp("table") / "site")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A dark tenth, wrong labels, 30 mirrored copies, and two leaks."""
    folder = tmp_path_factory.mktemp("photos")
    photos = dark_folder(folder / "photos")
    for number in range(3, 120, 6):
        (photos / f"red/{number}.png").rename(photos / f"blue/{number}.png")
    for number in [number for number in range(1, 110, 3) if number % 10][:30]:
        ImageOps.mirror(Image.open(photos / f"green/{number}.png")).save(photos / f"green/twin{number}.png")
    (folder / "train/blue").mkdir(parents=True)
    for number in (2, 5):
        shutil.copy(photos / f"blue/{number}.png", folder / f"train/blue/JaneDoe{number}.png")
    photo_site(folder)
    return folder


def press(page, keys, on="#suspects > li"):
    """Press keys on the first such card, or wherever the focus is."""
    if on:
        page.locator(on).first.focus()
    for key in keys:
        page.keyboard.press(key)
    return settle(page)


def reopen(page, path=None):
    """Load a page afresh in the same browser."""
    url = path.as_uri() if path else page.url.partition("#")[0]
    page.goto("about:blank")
    page.goto(url)
    return settle(page)


def progress(page, bar=LABEL_BAR):
    return page.text_content(f"{bar} .progress").rpartition(". ")[0]


def pending(page):
    return int(page.text_content(f"{LABEL_BAR} .pending").partition(" ")[0] or 0)


def listed(page, cards="#suspects"):
    return page.locator(f"{cards} > li .file:first-child").all_text_contents()


def download(page, path):
    """Save the corrections, and return each decision with its new label, by its question and name."""
    with page.expect_download() as saved:
        page.click(f"{LABEL_BAR} [data-do=download]")
    saved.value.save_as(path)
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    return {(row["about"], row["name"]): (row["decision"], row["label"]) for row in rows}


@slow
def test_a_review_over_two_rebuilds(visit, tmp_path):
    page = visit(table_site(tmp_path / "site"))
    order = jaxcore.evaluate(LOGITS, LABELS, class_names=CLASSES, **ONE).suspects()
    press(page, "kssd" * 5)
    assert (progress(page), pending(page)) == ("20 reviewed: 5 kept, 10 relabelled, 5 dropped", 20)
    first = download(page, tmp_path / "first.csv")
    assert list(first) == [("label", row["name"]) for row in order[:20]]
    assert pending(page) == 0
    press(page, "kssdk", on=None)

    table_site(tmp_path / "site", corrections=tmp_path / "first.csv")
    assert (progress(reopen(page)), pending(page)) == ("25 reviewed: 7 kept, 12 relabelled, 6 dropped", 5)
    assert not {row["name"] for row in order[:25]} & set(listed(page))
    press(page, "ksd" * 5)
    second = download(page, tmp_path / "second.csv")
    assert len(second) == 40
    assert second.items() >= first.items()

    # Another browser has only the file to go by.
    page = visit(table_site(tmp_path / "site", corrections=tmp_path / "second.csv"))
    assert (progress(page), pending(page)) == ("40 reviewed: 12 kept, 17 relabelled, 11 dropped", 0)
    assert download(page, tmp_path / "third.csv") == second
    assert "corrections changed" not in page.inner_text("#fix-tasks")
    run = jaxcore.evaluate(LOGITS, LABELS, class_names=CLASSES, corrections=tmp_path / "third.csv", **ONE).run
    expected = {f"row {row}": label for row, label in enumerate(LABELS.tolist())}
    for (_, name), (decision, _) in second.items():
        if decision == "drop":
            del expected[name]
        elif decision == "relabel":
            expected[name] = LOGITS[int(name[4:])].argmax()
    assert dict(zip(run.row_names, run.labels.tolist(), strict=True)) == expected


@slow
def test_the_later_word_stands_between_a_browser_and_a_file(visit, tmp_path):
    page = visit(table_site(tmp_path / "site"))
    edited, changed, withdrawn = listed(page)[:3]
    download(press(page, "ddd"), path := tmp_path / "first.csv")
    press(page, "k", on="#suspects > li:nth-child(2)")
    page.click("#suspects > li:nth-child(3) [data-key=d]")
    download(page, tmp_path / "second.csv")
    path.write_text(path.read_text("utf-8").replace(f"{edited},,drop", f"{edited},,keep"), "utf-8")
    table_site(tmp_path / "site", corrections=path)
    decided = {name: verb for (_, name), (verb, _) in download(reopen(page), tmp_path / "third.csv").items()}
    assert decided == {edited: "keep", changed: "keep", withdrawn: "undo"}
    both = [path, tmp_path / "third.csv"]
    assert jaxcore.evaluate(LOGITS, LABELS, class_names=CLASSES, corrections=both, **ONE).run.count == 400


def test_other_data_with_the_same_labels_gets_none_of_the_decisions(table, visit, tmp_path):
    other = table_site(tmp_path / "site", LOGITS + seeded(400, 4, 1, signal=0)[0] / 10)
    page = press(visit(table), "sssssss")
    assert progress(reopen(page, other)) == ""
    assert len(download(press(page, "d"), tmp_path / "other.csv")) == 1
    assert progress(reopen(page, table)) == "7 reviewed: 7 relabelled"


@slow
def test_decisions_follow_their_pictures_to_another_model_and_no_further(photos, visit, tmp_path):
    page = visit(photos / "site" / "fix.html")
    decided = download(press(page, "ksd" * 10), tmp_path / "before.csv")
    shutil.copytree(photos, tmp_path / "moved")
    (_, replaced), *others = decided
    Image.new("RGB", (40, 40), "red").save(tmp_path / "moved/photos" / replaced)
    reopen(page, photo_site(tmp_path / "moved", model=retrained))
    assert download(page, tmp_path / "after.csv") == {key: decided[key] for key in others}
    # The new model has no doubt about some of them.
    doubted = jaxcore.evaluate(tmp_path / "moved/photos", model=retrained, **COLOURS).suspects()
    assert {name for _, name in others} - {row["name"] for row in doubted}


def test_two_tabs_share_a_review_and_outlast_cleared_storage(table, visit):
    page = visit(table)
    other = reopen(page.context.new_page(), table)
    press(page, "kk")
    press(other, "d", on="#suspects > li:nth-child(5)")
    page.wait_for_selector(f"{LABEL_BAR} >> text=3 reviewed")
    other.evaluate("localStorage.clear()")
    other.close()
    press(page, "s", on=None)
    assert progress(reopen(page)) == "4 reviewed: 2 kept, 1 relabelled, 1 dropped"


def test_undo_leaves_what_another_tab_has_decided_since(table, visit):
    page = visit(table)
    other = reopen(page.context.new_page(), table)
    press(page, "k")
    press(other, "d")
    page.wait_for_selector(f"{LABEL_BAR} >> text=1 dropped")
    assert progress(press(page, "z", on=None)) == "1 reviewed: 1 dropped"


def test_a_download_is_refused_for_other_pictures_of_the_same_names(photos, visit, tmp_path):
    ((_, name),) = download(press(visit(photos / "site/fix.html"), "d"), file := tmp_path / "c.csv")
    how = {"model": colours, "corrections": file, **COLOURS, **ONE}
    other = shutil.copytree(photos / "photos", tmp_path / "other")
    assert jaxcore.evaluate(other, **how).summary["counts"]["dropped"] == 1
    ImageOps.invert(Image.open(other / name)).save(other / name)
    with pytest.raises(jaxcore.InputError, match="is not the picture that was reviewed"):
        jaxcore.evaluate(other, **how)


FORBIDDEN = "Object.defineProperty(window, 'localStorage', { get() { throw new Error('forbidden'); } })"
FILL = """for (let size = 2 ** 22, key = 0; size >= 1; key++) {
    try { localStorage.setItem(key, "x".repeat(size)); } catch { size /= 2; }
}"""


@pytest.mark.parametrize("forbidden", [True, False])
def test_it_says_when_it_cannot_save(forbidden, table, visit, tmp_path):
    page = visit(table, first=FORBIDDEN * forbidden)
    assert page.is_visible(f"{LABEL_BAR} .notice") == forbidden
    if not forbidden:
        page.evaluate(FILL)
    assert press(page, "kd").is_visible(f"{LABEL_BAR} .notice")
    may_leave = "dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert not page.evaluate(may_leave)
    assert len(download(page, tmp_path / "saved.csv")) == 2
    assert page.evaluate(may_leave)


def test_nothing_reads_the_lasting_storage_before_the_page_has_loaded(table, visit):
    """Chromium then loses it now and again. The theme is there for the first paint all the same."""
    watch = """const { get } = Object.getOwnPropertyDescriptor(window, "localStorage");
        window.reads = [];
        Object.defineProperty(window, "localStorage", {
          get: () => (reads.push(document.readyState), get.call(window)),
        });
        new MutationObserver(() => {
          if (document.body) window.firstTheme ??= document.documentElement.dataset.theme;
        }).observe(document, { childList: true, subtree: true });"""
    page = visit(table, first=watch)
    page.click("#theme")
    page.reload()
    assert settle(page).evaluate("firstTheme") == "dark"
    assert set(page.evaluate("reads")) == {"complete"}
    assert reopen(page.context.new_page(), table).get_attribute("html", "data-theme") == "dark"


@pytest.mark.parametrize("large", [False, True])
def test_keys_act_once_and_can_be_undone(large, table, visit):
    page = press(visit(table), ["Enter"] * large)
    press(page, ["o", "Escape", "k"], on=None)
    assert (progress(page), page.is_visible("#viewer")) == ("1 reviewed: 1 kept", large)
    for _ in range(30):
        page.keyboard.down("d")
    page.keyboard.up("d")
    assert progress(page) == "2 reviewed: 1 kept, 1 dropped"
    suspect = jaxcore.evaluate(LOGITS, LABELS, class_names=CLASSES, **ONE).suspects()[2]
    title = next(title for title in CLASSES if title not in (suspect["label"], suspect["suggested"]))
    press(page, ["o", *title[1:3], "Enter", "ArrowLeft", "ArrowLeft", "s"], on=None)

    def answers():
        return [card.get_attribute("data-answer") for card in page.locator("#suspects > li").all()[:3]]

    assert answers()[2] == f"relabel {title}"
    assert answers()[1].startswith("relabel")
    press(page, "z", on=None)
    assert answers() == ["keep", "drop", f"relabel {title}"]
    press(page, ["Control+z", "z", "z", "z"], on=None)
    assert (answers(), pending(page)) == (["", "", ""], 0)
    press(page, "d", on=None)
    assert answers() == ["drop", "", ""]


@pytest.mark.parametrize("width", [390, 1280])
def test_it_resumes_at_the_first_undecided_card_and_the_bar_covers_none(width, table, visit):
    page = visit(table, width=width)
    page.locator("#suspects > li").first.focus()
    for _ in range(14):
        press(page, "k", on=None)
        card = page.locator("#suspects > li:focus").bounding_box()
        assert card["y"] + card["height"] <= page.locator(LABEL_BAR).bounding_box()["y"]
    names = listed(page)
    assert listed(reopen(page))[:5] == names[14:19]
    page.check("[data-question=label] [data-state=decided]")
    assert listed(settle(page)) == names[:12]
    page.click("[data-question=label] [data-do=start]")
    assert page.inner_text("#viewer .file") == names[14]
    page.dblclick("#viewer [data-key=d]")
    page.wait_for_function("(card) => location.hash.endsWith(card)", arg=f"-{names[15][4:]}")
    page.reload()
    assert settle(page).inner_text("#viewer .file") == names[15]
    assert progress(page) == "15 reviewed: 14 kept, 1 dropped"
    page.go_back()
    assert not settle(page).is_visible("#viewer")
    page.go_forward()
    assert settle(page).is_visible("#viewer")


def test_the_first_releases_decisions_are_offered_and_not_assumed(table, visit):
    identity = repr([CLASSES, [f"row {row}" for row in range(400)], LABELS.tolist()])
    page = visit(table)
    kept, dropped = listed(page)[:2]
    former = json.dumps([[kept, int(LABELS[int(kept[4:])])], [dropped, None]])
    key = f"conformal-lens-review-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", [key, former])
    assert progress(reopen(page)) == ""
    page.click("#former button")
    assert (progress(page), page.is_visible("#former")) == ("2 reviewed: 1 kept, 1 dropped", False)


@slow
def test_the_counts_and_claims_are_the_findings(photos, table, visit):
    page = visit(photos / "site" / "fix.html", "suspects=300")
    study = jaxcore.evaluate(photos / "photos", model=colours, trained_on=photos / "train", **COLOURS)
    (found,) = of_kind(study, SuspectLabels)
    story = page.inner_text("#labels-story")
    assert f"the {found.suspects} suspects" in story
    assert f"For {len(study.suspects()) - found.suspects} more" in story
    assert set(listed(page)[: found.suspects]) == {study.run.names[row] for row in found.rows}
    tasks = page.locator("#fix-tasks > li > p").all_inner_texts()
    by_text = {one.text.partition(":")[0][:20]: type(one).__name__ for one in study.findings}
    kinds = [by_text[task.partition(":")[0][:20]] for task in tasks]
    assert kinds == ["WeakSlice", "WeakClasses", "SetAside", "SuspectLabels", "Copies"]
    assert "Fix page" not in " ".join(tasks)
    assert not of_kind(jaxcore.evaluate(LOGITS, LABELS, **ONE), SuspectLabels)
    assert "suspect" not in visit(table).inner_text("[data-page=fix]").lower()


@slow
def test_a_picture_opens_large_and_bright_beside_typical_ones(photos, visit, tmp_path):
    page = visit(photos / "site" / "fix.html", "suspects=300")
    dark = next(name for name in listed(page) if name.endswith("0.png"))
    page.click(f"#suspects [aria-label='Enlarge {dark}']")
    page.wait_for_function("document.querySelectorAll('#viewer img').length == 7")

    def seen(selector):
        page.locator(selector).first.screenshot(path=tmp_path / "seen.png")
        image = Image.open(tmp_path / "seen.png").convert("RGB")
        return image.size, np.asarray(ImageOps.fit(image, (40, 40), Image.Resampling.BOX), float)

    size, as_it_is = seen("#viewer-stage img")
    original = np.asarray(Image.open(photos / "photos" / dark), float)
    assert min(size) > 500
    assert np.abs(as_it_is - original)[2:-2, 2:-2].mean() < 2
    press(page, "b", on=None)
    _, brightened = seen("#viewer-stage img")
    assert np.abs(brightened - original * 255 / original.max())[2:-2, 2:-2].mean() < 10
    for side in page.locator("#viewer-beside > div").all():
        label = side.locator(".name").inner_text()
        names = side.locator(".picture").evaluate_all("frames => frames.map((one) => one.title)")
        assert {name.partition("/")[0] for name in names} == {label}
        picture = f"#viewer .picture[title='{names[0]}']"
        assert seen(picture)[1].mean(axis=(0, 1)).argmax() == COLOURS["class_names"].index(label)
    press(page, ["Escape"], on=None).locator("#fix-tasks .enlarge").first.click()
    page.wait_for_selector("#viewer-stage img")
    assert (progress(press(page, "d", on=None)), page.is_visible("#viewer .review-bar")) == ("", False)


@slow
def test_copies_and_leaks_are_all_there_and_can_be_overruled(photos, visit, tmp_path):
    page = visit(photos / "site" / "fix.html", "copies=100")
    names = listed(page, "#copies")
    assert (names[:2], len(names)) == (["blue/2.png", "blue/5.png"], 32)
    assert page.locator("#copies .picture").count() == 62
    press(page, "kckcd", on="#copies > li")
    assert progress(page, COPY_BAR) == "5 reviewed: 2 confirmed, 2 overruled, 1 dropped"
    decided = download(page, tmp_path / "c.csv")
    page = visit(photo_site(photos, tmp_path / "site", corrections=tmp_path / "c.csv"), "copies=100")
    assert listed(page, "#copies") == names[5:]
    assert download(page, tmp_path / "second.csv") == decided
    # A build that looks for no copy or leak passes the decisions on all the same.
    blind = {"trained_on": None, "keep_copies": True, "corrections": tmp_path / "second.csv"}
    page = visit(photo_site(photos, tmp_path / "blind", **blind))
    assert download(page, tmp_path / "again.csv") == decided
    how = {"model": colours, "trained_on": photos / "train", "corrections": tmp_path / "again.csv"}
    run = jaxcore.evaluate(photos / "photos", **how, **COLOURS).run
    assert {one.name: one.reason for one in run.set_aside} == {names[1]: "training", names[4]: "dropped"}
    assert run.count - len(set(run.copies.tolist())) == 28
    for site in (photos / "site", tmp_path / "site"):
        for name, content in contents(site).items():
            assert b"JaneDoe" not in (read_shard(site / name) if name.startswith("data/") else content)


@slow
def test_awkward_names_come_back_as_they_were_and_training_rows_stay_out(visit, tmp_path):
    logits, labels = seeded(300, 6)
    # Only their folders tell these apart, and a drop must not shorten the name of the one that is left.
    names = [f"/home/ann/{AWKWARD[3] if row % 2 else 'b, c'}/{row // 2}.jpg" for row in range(299)]
    how = {"names": [*names, "JaneDoe.jpg"], "class_names": AWKWARD, "trained_on": ["JaneDoe.jpg"], **ONE}
    (tmp_path / "0.csv").write_text("name,decision\nJaneDoe.jpg,keep\n")
    for turn in range(2):
        out = quick_site(logits, labels, tmp_path / "s.html", corrections=tmp_path / f"{turn}.csv", **how)
        page = visit(out, "page=fix")
        decided = download(press(page, "dsk" * 8), tmp_path / f"{turn + 1}.csv")
    assert (len(decided), page.title().startswith("Fix")) == (48, True)
    assert "JaneDoe" not in str(decided)
    run = jaxcore.evaluate(logits, labels, corrections=tmp_path / "2.csv", **how).run
    assert (run.count, len(run.relabelled)) == (299 - 16, 16)
    assert all(logits[names.index(name)].argmax() == label for name, label in run.relabelled)


@slow
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_no_axe_finding_and_no_overflow(scheme, width, photos, visit):
    page = visit(photos / "site" / "fix.html", width=width, scheme=scheme)
    page.locator("#suspects > li").first.focus()
    for keys in ("sdk", ["Enter"], "o"):
        found = Axe().run(press(page, keys, on=None), options={"preload": False}).response["violations"]
        assert [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] != "minor"] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_summarys_sections_are_there(table, visit):
    page = visit(table)
    for section in ("fix-classes", "fix-labels", "fix-copies"):
        assert go(page, section=section).inner_text("#adjusted") == ""


@slow
def test_other_browsers_keep_a_review_from_disk_over_a_rebuild(other_browser, tmp_path):
    def reopened():
        other_browser.send("WebDriver:Navigate", url="about:blank")
        other_browser.send("WebDriver:Navigate", url=site.as_uri())
        return other_browser.read(f"document.querySelector('{LABEL_BAR} [role=status]').textContent")

    site = table_site(tmp_path / "site")
    reopened()
    other_browser.press("#suspects > li", "ksdd")
    other_browser.press("#suspects > li:focus", "z\ue007")
    other_browser.press("#viewer-title", "o")
    other_browser.press("#other-label", "\ue00c")
    other_browser.press("#viewer-title", "k")
    for _ in range(5):
        assert reopened().startswith("4 reviewed: 2 kept, 1 relabelled, 1 dropped.")
    assert other_browser.read(f"document.querySelector('{LABEL_BAR} .notice').hidden")
    last = jaxcore.evaluate(LOGITS, LABELS, **ONE).suspects()[-1]["name"]
    (tmp_path / "c.csv").write_text(f"name,decision\n{last},drop\n")
    table_site(tmp_path / "site", corrections=tmp_path / "c.csv")
    told = reopened()
    assert told.startswith("5 reviewed: 2 kept, 1 relabelled, 2 dropped.")
    assert told.endswith("4 decisions not downloaded yet.")
