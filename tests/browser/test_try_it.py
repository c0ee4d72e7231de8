"""The Try-it page, on what the Pages workflow's own command deploys from a small local archive."""

import base64
import io
import itertools
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from click.testing import CliRunner
from PIL import Image, ImageCms

import jaxcore
from jaxcore.cli import main
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.source import Source
from jaxcore.export.page import TEMPLATES
from jaxcore.export.rule import preprocessing
from jaxcore.recipe import Recipe
from jaxcore.scores import SCORES
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from tests.browser.reading import go, in_view, members, on_phone, read_views, settle
from tests.support import PREDICTORS, ROOT, SHARED, needs_shared, quick_site, slow, small_groups
from tests.support.networks import write_onnx

pytestmark = slow

WORKFLOW = ROOT / ".github" / "workflows" / "pages.yml"
METHODS = ["--score", "negprob", "--score", "raps", "--predictor", "marginal", "--resplits", "5"]
WARDS = ["North", "South"]


def picture(seed, size=(61, 47), label=None):
    rng = np.random.default_rng(seed)
    tint = rng.integers(70, size=3) + (90 * np.eye(3)[label] if label is not None else 0)
    return Image.fromarray((rng.integers(96, size=(*size[::-1], 3)) + tint).astype(np.uint8))


def spotted(colour, width=50):
    """One colour, with a spot that keeps it from being blank."""
    image = Image.new("RGB", (width, 50), colour)
    image.paste("black", (20, 20, 26, 26))
    return image


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    folder, weights = tmp_path_factory.mktemp("pages"), np.full((3, 1000), 0.0)
    weights[:, :3] = 12 * np.eye(3) - 4
    write_onnx(folder / "net.onnx", ["n", 3, 16, 16], weights + np.random.default_rng(0).random((3, 1000)))
    for number in range(180):
        (folder / "v2" / str(number % 3)).mkdir(parents=True, exist_ok=True)
        picture(number, label=number % 3).save(folder / "v2" / str(number % 3) / f"{number}.jpeg")
    with tarfile.open(folder / "v2.tar.gz", "w") as archive:
        archive.add(folder / "v2", "imagenetv2-matched-frequency-format-val")
    command = re.search(r"run: python (build/make_pages.*)", WORKFLOW.read_text())[1]
    script, *arguments = shlex.split(command.replace("$IMAGENET", "without-pictures"))
    own = ["--archive", "v2.tar.gz", "--model", "net.onnx", "--save-predictor", "predictor.npz", *METHODS]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CONFORMAL_LENS_CACHE", str(folder / "cache"))
        patch.setattr(sys, "argv", [script, *arguments, *own])
        runpy.run_path(str(ROOT / script))
    return folder / arguments[-1]


@pytest.fixture
def page(deployed, visit):
    return visit(deployed / "imagenet" / "try-it.html")


def choose(page, content, name="photo.png"):
    page.set_input_files("#choose-file", {"name": name, "mimeType": "image/png", "buffer": content})
    return answered(page)


def answered(page):
    page.wait_for_selector("#dropzone:not(.busy)", timeout=60_000)
    return settle(page)


def shown_p_values(page):
    rows = "rows => rows.map((row) => [+row.dataset.label, +row.querySelector('.value').textContent])"
    return dict(page.eval_on_selector_all("#conformal-set [data-label]", rows))


def test_the_workflow_deploys_two_linked_sites_and_caches_the_store(deployed, visit):
    page = visit(deployed / "imagenet" / "index.html")
    asked = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert not [name for name in asked if "try-" in name]
    assert not list(deployed.glob("imagenet/data/*pictures*"))
    for site in (deployed, deployed / "imagenet"):
        for file in site.glob("*.html"):
            (link,) = re.findall(r'class="elsewhere">[^<]*<a href="([^"]*)"', file.read_text("utf-8"))
            assert (site / link).resolve().parent in {deployed, deployed / "imagenet"} - {site}
            assert (site / link).is_file()
    assert max(file.stat().st_size for file in deployed.glob("imagenet/data/try-*")) < 3e6
    assert "Microsoft" in (deployed / "imagenet/assets/vendor/onnxruntime.LICENSE.txt").read_text()
    assert not list(ROOT.glob("site/**/*try*"))
    (cached,) = set(re.findall(r"path: \$\{\{ env.CONFORMAL_LENS_CACHE \}\}/(.*)", WORKFLOW.read_text()))
    assert (deployed.parent / "cache" / cached / "store.json").is_file()


def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    subprocess.run(["actionlint", WORKFLOW], check=True)


def test_sets_and_p_values_are_pythons(page, deployed, tmp_path):
    source, sizes = [deployed.parent / "cache/demo/imagenet-v2.store"], set()
    raps = ["--score", "raps", "--predictor", "marginal", "--save-predictor", tmp_path / "raps.npz"]
    CliRunner().invoke(main, list(map(str, ["evaluate", *source, *raps])), catch_exceptions=False)
    for seed, predictor in enumerate([deployed.parent / "predictor.npz", tmp_path / "raps.npz"] * 2):
        (tmp_path / "new.jpg").write_bytes(content := saved(picture(900 + seed, label=seed % 3), "JPEG"))
        fitted = jaxcore.Predictor.load(predictor)
        choose(page, content)
        for epsilon in (0.02, 0.5):
            go(page, score=fitted.scoring.score, epsilon=epsilon)
            (row,) = jaxcore.predict(fitted, tmp_path / "new.jpg", epsilon)
            assert members(page, "conformal") == [one["class"] for one in row["set"]]
            shown = shown_p_values(page)
            np.testing.assert_allclose(list(shown.values()), np.take(row["p_values"], list(shown)), atol=6e-5)
            sizes.add(len(row["set"]))
    assert len(sizes) > 1
    logits = open_run(
        Source(tmp_path / "new.jpg"), like=Classifier.of_predictor(fitted), labelled=False
    ).logits
    assert sorted(members(page, "model")) == np.flatnonzero(jaxcore.model_sets(logits, 0.5)).tolist()
    assert page.locator("#ecdf .curve").count() == 1


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])
def test_dropping_pasting_doubt_and_bad_files(deployed, visit, width, scheme):
    page = visit(deployed / "imagenet" / "try-it.html", width=width, scheme=scheme)
    page.wait_for_selector("#dropzone.ready")
    requests = []
    page.on("request", lambda request: request.url.startswith("blob:") or requests.append(request.url))
    send = """([way, content, name]) => {
        const data = new DataTransfer();
        if (content) data.items.add(new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], name));
        const options = { dataTransfer: data, clipboardData: data, bubbles: true, cancelable: true };
        document.body.dispatchEvent(new (way === "drop" ? DragEvent : ClipboardEvent)(way, options));
    }"""
    for way, colour, low in [("drop", "red", False), ("paste", "grey", True)]:
        name, content = f"<b>{way}</b>.png", saved(spotted(colour))
        page.evaluate(send, [way, base64.b64encode(content).decode(), name])
        assert answered(page).inner_text("#example-name") == name
        assert page.is_visible("#unusual") == low
    assert "unusually unsure" in page.inner_text("#unusual")
    assert "only photos like the calibration images" in page.inner_text(".promise")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert not Axe().run(page, options={"preload": False}).response["violations"]
    assert all(re.search(r"/(data/(rule|groups)-|assets/)", url) for url in requests)
    for content, message in [
        (b"a letter", "x.jpg is not an image"),
        (saved(picture(0, (200, 200)), "JPEG")[:3000], "damaged"),
        (saved(Image.new("1", (10_000, 9000))), "80 million pixels"),
    ]:
        assert message in choose(page, content, "x.jpg").inner_text("#refusal")
        assert not page.is_visible("#answer")
    assert not choose(page, saved(picture(0))).is_visible("#refusal")
    for way in ("paste", "drop"):
        page.evaluate(send, [way, "", ""])
        assert "no file" in answered(page).inner_text("#refusal")
        assert page.is_visible("#answer")


def test_doubt_does_not_depend_on_the_score_or_the_draw(page):
    for shade, (colour, unsure) in itertools.product(range(3), [((128, 128), True), ((255, 0), False)]):
        choose(page, saved(spotted((*colour, colour[1]), 50 + shade)))
        for score in ("negprob", "raps"):
            assert go(page, score=score).is_visible("#unusual") == unsure


def test_a_blank_picture_gets_doubt_and_no_confidence_however_sure_the_model_is(page):
    assert choose(page, saved(spotted("red"))).is_visible("#confidence")
    for content, warning in [(Image.new("RGB", (50, 50), "red"), "blank"), (spotted("grey"), "unsure")]:
        assert warning in choose(page, saved(content, "JPEG")).inner_text("#unusual")
        assert "confidence" not in page.inner_text("main").lower()


def test_the_photo_outlives_a_link_and_back_and_a_reload(page):
    def shown():
        pixels = page.eval_on_selector("#picture canvas", "(canvas) => canvas.toDataURL()")
        return pixels, page.inner_text("#answer"), page.inner_text("#working")

    choose(go(page, score="raps"), saved(picture(1, label=1)))
    before = shown()
    page.click("text=How each set is formed")
    page.wait_for_url("**/notes.html*")
    for come_back in (page.go_back, page.reload):
        come_back()
        page.wait_for_selector("body[aria-busy=false] #answer:not([hidden])")
        assert shown() == before
    choose(page, b"a letter").reload()
    assert not settle(page).is_visible("#answer")


@small_groups
@pytest.mark.parametrize(
    "options",
    [
        {"predictors": [*PREDICTORS, "macro"], "temperature": 1.5},
        {"predictors": [*PREDICTORS, "macro"], "within": "ward", "never_empty": True, "randomized": False},
        {"predictors": PREDICTORS, "smoothed": True, "within": "ward"},
        {"delta": 0.2, "class_epsilon": {"1": 0.3}},
    ],
    ids=["plain", "within, never empty, undrawn", "smoothed within", "δ and own ε"],
)
def test_every_method_gives_the_sets_of_predict(options, visit, tmp_path):
    weights = 3 * np.random.default_rng(0).standard_normal((3, 6))
    write_onnx(tmp_path / "net.onnx", ["n", 3, 16, 16], weights)
    rng = np.random.default_rng(1)
    table = ["file,label,ward"]
    (tmp_path / "photos").mkdir()
    for number in range(420):
        (image := picture(number, (16, 16))).save(tmp_path / "photos" / f"{number}.png")
        seen = (np.mean(image, axis=(0, 1)) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        seen -= seen.mean()
        table.append(f"{number}.png,{(seen @ weights + rng.gumbel(size=6)).argmax()},{WARDS[number % 3 > 0]}")
    (tmp_path / "labels.csv").write_text("\n".join(table))
    arguments = {
        "labels": tmp_path / "labels.csv",
        "model": tmp_path / "net.onnx",
        "store": tmp_path / "store",
    }
    arguments |= {"scores": list(SCORES), "class_counts": [6, 5, 4, 3, 2, 1], "keep_copies": True, **options}
    quick_site(tmp_path / "photos", out=tmp_path / "site", try_it=True, resplits=2, **arguments)
    study = jaxcore.evaluate(tmp_path / "photos", **arguments)
    page = visit(tmp_path / "site" / "try-it.html")
    sizes, differ = set(), []
    for seed, ward in enumerate(WARDS):
        (photo := tmp_path / f"new-{seed}.png").write_bytes(content := saved(picture(900 + seed)))
        group = ward if "within" in options else None
        views = list(itertools.product(map(study.predictor, study.trials), (0.05, 0.4)))
        addresses = [
            f"score={fitted.scoring.score}&predictor={fitted.predictor}&epsilon={epsilon}"
            + (f"&photo-group={group}" if group else "")
            for fitted, epsilon in views
        ]
        parts = [f"#conformal-set {part}" for part in (".member .name", ".label .name", ".value")]
        read = read_views(choose(page, content), addresses, parts)
        for (fitted, epsilon), (kept, listed, values) in zip(views, read, strict=True):
            (row,) = jaxcore.predict(fitted, photo, epsilon, groups=group)
            assert sorted(kept) == sorted(fitted.classes[one["class"]] for one in row["set"]), fitted
            expected = [row["p_values"][fitted.classes.index(name)] for name in listed]
            # The page's reader counts a near-tie in the label's favour, which is one step of its p-value.
            above = np.float64(values) - expected
            assert -6e-5 <= above.min() <= above.max() <= 1 / (np.min(fitted.group_sizes) + 1) + 6e-5, fitted
            differ += list(above > 6e-5)
            sizes.add(len(kept))
    assert np.mean(differ) <= 1 / (len(WARDS) * 6), "at most one label of one photo, under every method"
    assert len(sizes) > 2


def test_a_phone_shows_the_caveat_with_the_answer_and_any_refusal(page):
    choose(on_phone(page), saved(picture(1, label=1)))
    assert all(in_view(page, part) for part in ("#story", ".promise", "#picture"))
    page.evaluate("scrollTo(0, 0)")
    assert in_view(choose(page, b"a letter"), "#refusal")


def test_other_browsers_give_chromiums_answer(other_browser, page, deployed, tmp_path):
    (tmp_path / "photo.png").write_bytes(content := saved(picture(1, label=1)))
    other_browser.send("WebDriver:Navigate", url=(deployed / "imagenet" / "try-it.html").as_uri())
    other_browser.read("0", "document.querySelector('#dropzone.ready')")
    other_browser.press("#choose-file", str(tmp_path / "photo.png"))
    said = "['#story', '#fraction'].map((part) => document.querySelector(part).textContent)"
    found = other_browser.read(said, "document.querySelector('#dropzone.used, #refusal:not([hidden])')")
    assert found == choose(page, content).evaluate(said)


def test_over_http_and_with_a_piece_missing(deployed, visit):
    handler = partial(
        type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None}), directory=deployed
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = visit(f"http://127.0.0.1:{server.server_port}/imagenet/try-it.html")
            assert members(choose(page, saved(picture(1, label=1))), "conformal")
            page.route("**/try-wasm-1.js", lambda route: route.fulfill(body=""))
            page.reload()
            page.wait_for_selector("#dropzone.ready")
            assert "cannot be loaded" in choose(page, saved(picture(1))).inner_text("#refusal")
            page.wait_for_load_state("networkidle")
            assert "try-wasm-1.js is missing" in page.inner_text("#doing")
        finally:
            server.shutdown()


def test_the_pixels_are_pillows(browser):
    image, translucent = picture(0, (403, 151)), picture(1).convert("RGBA")
    translucent.putalpha(Image.linear_gradient("L").resize(translucent.size))
    # A profile that swaps red and blue, which the decoder must ignore.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = re.sub(rb"([rb])XYZ", lambda tag: (b"r" if tag[1] == b"b" else b"b") + b"XYZ", profile)
    files = [saved(image, kind) for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP")]
    files += [saved(image.convert(mode), "JPEG") for mode in ("L", "CMYK")]
    files += [saved(translucent), saved(image, "JPEG", icc_profile=profile, progressive=True)]
    for orientation in range(2, 9):
        (exif := Image.Exif())[0x0112] = orientation
        files.append(saved(image, "JPEG", exif=exif))
    recipe = Recipe("", "", 32, 0.95, "float32", "logits")
    cases = [(file, recipe) for file in files]
    rng = np.random.default_rng(0)
    for size in [(1, 1), (3, 900), (1000, 17), (33, 33), (34, 33), *rng.integers(2, 400, (43, 2)).tolist()]:
        steps = {
            "interpolation": ("bicubic", "bilinear", "nearest", "lanczos"),
            "resize": ("shorter", "squash"),
        }
        steps |= {"centre": ("round", "floor"), "crop": (1, 0.95, 0.875), "size": (31, 32, 64)}
        drawn = {name: choices[rng.integers(len(choices))] for name, choices in steps.items()}
        cases.append((saved(picture(0, size).point(lambda value: value * 5 % 256)), recipe._replace(**drawn)))
    source = "".join(
        (TEMPLATES / "scripts/try-it" / name).read_text("utf-8") for name in ("resize.js", "photo.js")
    )
    read = """async ([content, steps]) => {
        const file = new File([Uint8Array.from(atob(content), (c) => c.charCodeAt(0))], "");
        return JSON.stringify([...await readPhoto(file, steps)]);
    }"""
    with browser.new_context() as context:
        page = context.new_page()
        page.add_script_tag(content=re.sub(r"(?m)^(import .*|export )", "", source))
        for file, recipe in cases:
            found = json.loads(page.evaluate(read, [base64.b64encode(file).decode(), preprocessing(recipe)]))
            steps = recipe.size, recipe.crop, recipe.interpolation, recipe.resize, recipe.centre
            np.testing.assert_array_equal(found, model_pixels(decode(file, ""), *steps).ravel(), str(recipe))


@needs_shared
@pytest.mark.skipif(
    not os.environ.get("PHOTOS_STORE"), reason="takes minutes: set PHOTOS_STORE to the photographs’ store"
)
def test_200_photographs(run, visit, tmp_path):
    photos = SHARED / "imagenet-val-1300"
    flags = ["--store", os.environ["PHOTOS_STORE"], "--labels", photos / "dataset.txt", "--no-images"]
    run("build", photos, *flags, "--out", "site", "--try-it", "--save-predictor", "predictor.npz")
    # Enlarged, these are new to the predictor, and go through a real resize.
    files = [tmp_path / file.name for file in sorted(photos.glob("data/*"))[:1200:6]]
    for place, file in enumerate(files):
        Image.open(photos / "data" / file.name).resize((400 + place, 375)).save(file, "JPEG", quality=90)
    rows, page = (
        jaxcore.predict(jaxcore.Predictor.load("predictor.npz"), files),
        visit(tmp_path / "site/try-it.html"),
    )
    equal = sum(
        set(members(choose(page, file.read_bytes()), "conformal")) == {one["class"] for one in row["set"]}
        for file, row in zip(files, rows, strict=True)
    )
    print(f"{equal} of {len(files)} sets are equal")
    assert equal >= 198
