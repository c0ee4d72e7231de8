"""The search for copies, the ranking of suspect labels, and how often slices and gates mislead."""

import logging
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import average_precision_score

import jaxcore
from benchmarks.seeded import logits_and_labels
from benchmarks.seeded_resnet import seeded_weights
from benchmarks.timing import Row, Spread, interleaved, peak_gigabytes, speedup
from jaxcore.analysis.fixes.labels import Suspects
from jaxcore.calibration import fit_temperature
from jaxcore.data.classes import numbered
from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.run import Run
from jaxcore.model.engine import resnet_model
from jaxcore.model.options import ModelOptions
from jaxcore.screening.copies import picture_copies

CIFAR = Path(__file__).resolve().parents[2] / "shared" / "data" / "cifar100-repvgg"


def _scene(rng: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    """Broad shapes and weaker fine ones, as in a photograph."""
    broad, middling, fine = (
        Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8)).resize(size)
        for cells in (3, 7, 30)
    )
    return Image.blend(broad, Image.blend(middling, fine, 0.35), 0.5)


def _pictures(count: int) -> Iterator[Image.Image]:
    """Each hundred opens with two pictures and their altered copies, then ten frames of fixed cameras.

    Those are of ImageNet's size. The others, few of which are ever decoded, are smaller to save the disk.
    """
    rng = np.random.default_rng(0)
    cameras = [_scene(rng, (500, 375)) for _ in range(5)]
    for number in range(count // 100):
        for original in (_scene(rng, (500, 375)) for _ in range(2)):
            yield original
            crop = original.rotate(rng.uniform(-4, 4), Image.Resampling.BILINEAR).crop((15, 10, 490, 370))
            yield crop.transpose(Image.Transpose(number % 7)).point(lambda value: 1.1 * value)
        for scenery in cameras * 2:
            place = rng.integers(10, 330, 2).tolist()
            (frame := scenery.copy()).paste(_scene(rng, (40, 30)), place)
            yield frame
        yield from (_scene(rng, (160, 120)) for _ in range(86))


def _packed(path: Path, count: int) -> Examples:
    """The pictures as JPEGs end to end in one file, and measured as they would be on their way to a model."""
    images = []
    with path.open("wb") as file:
        for number, picture in enumerate(_pictures(count)):
            start = file.tell()
            picture.save(file, "JPEG", quality=90)
            images.append(ImageFile(str(path), f"{number}.jpg", start, file.tell() - start))
    names = [image.member for image in images]
    return Examples(labels=None, classes=numbered(2), names=names, images=images, looks=looks_of(images))


def copies(count: int = 50_000, few: int = 48) -> Iterator[Row]:
    """In CPU seconds, so that the figures do not depend on what else the machine does."""
    model = resnet_model(seeded_weights(0), ModelOptions())
    pixels = np.random.default_rng(0).integers(0, 256, (few, 224, 224, 3), np.uint8)
    list(model.run(pixels))
    found = []
    with tempfile.TemporaryDirectory() as folder:
        every = _packed(Path(folder, "pictures"), count)
        tenth = every.take(list(range(count // 10)))
        planted = every.take([row for row in range(tenth.count) if row % 100 < 4])
        frames = every.take([row for row in range(tenth.count) if 4 <= row % 100 < 14])
        contenders = {
            "all": lambda: found.append(picture_copies([every])),
            "tenth": lambda: picture_copies([tenth]),
            "planted": lambda: picture_copies([planted]),
            "frames": lambda: picture_copies([frames]),
            "model": lambda: list(model.run(pixels)),
        }
        times = {name: np.array(one.cpu) for name, one in interleaved(contenders, 3, warm_up=False).items()}
        (saved := Path(folder, "examples")).write_bytes(pickle.dumps(every))
        peak = peak_gigabytes(
            "import pickle; from jaxcore.screening.copies import picture_copies\n"
            f"picture_copies([pickle.load(open({str(saved)!r}, 'rb'))])"
        )

    def percent_of_model(name: str, pictures: int) -> Spread:
        return Spread.of((100 * times[name] / pictures / (times["model"] / few)).tolist())

    first, second = np.sort(found[0], axis=0)
    right = np.count_nonzero(np.isin(first % 100, [0, 2]) & (second == first + 1))
    work = f"Finding and confirming copies among {count:,}"
    share = percent_of_model("all", count)
    note = (
        f"CPU {Spread.of(times['all'].tolist()).text(' s')}. It finds {right:,} of {count // 50:,} planted "
        f"copies, and {len(first) - right} other pairs. It adds "
        f"{percent_of_model('planted', planted.count).text('%')} if every picture has a copy, and "
        f"{percent_of_model('frames', frames.count).text('%')} if all are from fixed cameras."
    )
    yield Row(work, f"ResNet50, scaled from {few}", f"CPU {share.text('%')}", "5%", share.median < 5, note)
    growth = Spread.of((times["all"] / times["tenth"]).tolist())
    yield Row(work, "The same among a tenth", f"CPU {growth.text('×')}", "within 10×", growth.median <= 10)
    yield Row(f"{work}: peak memory", "", f"{peak:.2f} GB", "1 GB", peak < 1)


def _suspects(logits: np.ndarray, labels: np.ndarray, temperature: float | None = None) -> np.ndarray:
    run = Run(logits=logits, labels=labels, classes=numbered(logits.shape[1]))
    return Suspects.of([(run, temperature or fit_temperature(labels, logits).temperature)]).rows


def suspects() -> Iterator[Row]:
    from cleanlab.filter import find_label_issues
    from cleanlab.rank import get_label_quality_scores

    logits, labels = logits_and_labels()
    probabilities = softmax(logits, axis=1)
    temperature = fit_temperature(labels, logits).temperature
    contenders = {
        "ours": lambda: _suspects(logits, labels, temperature),
        "theirs": lambda: find_label_issues(
            labels, probabilities, return_indices_ranked_by="self_confidence"
        ),
    }
    times = interleaved(contenders, 5)
    yield speedup(
        "Suspect labels at 50,000 × 1,000",
        "cleanlab",
        times["ours"],
        times["theirs"],
        5,
        "It is given the probabilities, and we the temperature, which an audit has anyway.",
    )
    if not CIFAR.is_dir():
        return
    logits = np.load(CIFAR / "scores.npy").astype(np.float32)
    truth = np.load(CIFAR / "targets.npy")
    found = []
    for seed in range(10):
        changed = (rng := np.random.default_rng(seed)).random(len(truth)) < 0.05
        labels = np.where(changed, (truth + rng.integers(1, 100, len(truth))) % 100, truth)
        ours = np.zeros(len(truth))
        rows = _suspects(logits, labels)
        ours[rows] = np.arange(len(rows), 0, -1)
        methods = "self_confidence", "normalized_margin", "confidence_weighted_entropy"
        theirs = (
            -get_label_quality_scores(labels, softmax(np.float64(logits), axis=1), method=one)
            for one in methods
        )
        found.append([average_precision_score(changed, one) for one in (ours, *theirs)])
    ours, *theirs = np.transpose(found)
    best = max(theirs, key=np.mean)
    measured = f"{Spread.of(ours.tolist()).text('')} against {Spread.of(best.tolist()).text('')}"
    work = "Average precision, with 5% of CIFAR-100's labels changed"
    note = f"Ahead in {np.sum(ours > best)} of 10 seeds. Its means are {np.mean(theirs, axis=1).round(3)}."
    yield Row(
        work,
        "The best of cleanlab's three rankings",
        measured,
        "higher",
        bool(ours.mean() > best.mean()),
        note,
    )


def _draw(seed: int) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Rounded logits of ten equally hard classes, and columns that mean nothing."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(10, size=2000)
    logits = rng.standard_normal((2000, 10), np.float32)
    logits[np.arange(2000), labels] += 2.8
    meta = {name: rng.normal(size=2000) for name in "abcdef"} | {"site": rng.integers(4, size=2000)}
    return logits.round(1), labels, meta


def misleading(trials: int = 400) -> Iterator[Row]:
    counts = np.zeros(6)
    for seed in range(trials):
        logits, labels, meta = _draw(seed)
        rng = np.random.default_rng([seed, 1])
        how = {"meta": meta, "score": "lac", "seed": seed}
        studies = [
            jaxcore.evaluate(logits, labels, predictor=one, max_error=0.05, **how)
            for one in ("class-conditional", "marginal")
        ]
        rivals = {name: logits + 0.5 * rng.standard_normal(logits.shape, np.float32) for name in "ab"}
        failures = jaxcore.evaluate(rivals, labels, predictor="marginal", **how).check(no_worse=True).failures
        dark = meta["a"] <= np.quantile(meta["a"], 0.1)
        logits[dark, labels[dark]] -= 1.0
        found = jaxcore.evaluate(logits, labels, predictor="marginal", **how).slices()
        named = bool(found) and found[0]["name"].startswith("the lowest tenth by a")
        worse = any(one["rule"] == "worse" for one in failures)
        counts += [
            *(not one.check() for one in studies),
            bool(studies[1].slices()),
            worse,
            named,
            found[0]["coverage"] if found else 0.9,
        ]
    limits = {
        "`--check` with automation fails a sound class-conditional predictor": 0.1,
        "It fails a sound marginal one": 0.06,
        "A slice is reported where nothing differs": 0.05,
        "`--no-worse` fails an equal model": 0.05,
    }
    for (work, limit), share in zip(limits.items(), counts / trials, strict=False):
        yield Row(work, "", f"{share:.1%} of {trials}", f"{limit:.0%}", bool(share <= limit))
    work = f"A tenth that is covered at {counts[5] / trials:.0%} is named first"
    yield Row(work, "", f"{counts[4] / trials:.1%} of {trials}", "95%", bool(counts[4] >= 0.95 * trials))


def rows() -> Iterator[Row]:
    logging.disable(logging.WARNING)
    yield from copies()
    yield from suspects()
    yield from misleading()
