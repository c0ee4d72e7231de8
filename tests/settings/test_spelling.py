"""Messages about flags, as Python's users read them."""

import pytest

from jaxcore.settings.calls import BuildSettings, PredictSettings
from jaxcore.settings.declaring import declared
from jaxcore.settings.spelling import for_python


@pytest.mark.parametrize(
    ("message", "spelt"),
    [
        ("Pass --label-base 1, or --label-base 0 alone.", "Pass label_base=1, or label_base=0 alone."),
        ("--mean 0.5,0.4,0.3 --std 1/255 --crop 1.", "mean=(0.5,0.4,0.3), deviation=1/255, crop=1."),
        ("Pass --kind logits if so, or --classes own.", 'Pass kind="logits" if so, or classes="own".'),
        ("Pass --unit patient. Or --unit none if not.", 'Pass unit="patient". Or unit="none" if not.'),
        ("--unit does not apply, nor --test.", "unit= does not apply, nor test=."),
        ("Give --size, --crop and --bins 5.", "Give size=, crop= and num_bins=5."),
        ("Use --score pas --predictor macro.", 'Use score="pas", predictor="macro".'),
        (
            "Try --temperature fit, or --encoding cp1252 for it.",
            'Try temperature="fit", or encoding="cp1252" for it.',
        ),
        ("A function (--model file.py:function) will do.", 'A function (model="file.py:function") will do.'),
        ("Give --model timm:local-dir:a/b.", 'Give model="timm:local-dir:a/b".'),
        ("Give --class-names FILE, or --outputs 'p_* x'.", "Give class_names=FILE, or outputs='p_* x'."),
        ("Pass --column dose=measure.", 'Pass column={"dose": "measure"}.'),
        ("Name each, as in --model old=a.onnx.", 'Name each, as in model={"old": "a.onnx"}.'),
        ("--skip-unreadable goes on; --no-images too.", "skip_unreadable=True goes on; no_images=True too."),
        ("--no-randomize --plots --allow-empty", "randomized=False, plots=True, never_empty=False"),
        ("See --help, and --onnx now.", "See --help, and --onnx now."),
        ("runs/--size/a--crop and --size2 hold 3 files.", "runs/--size/a--crop and --size2 hold 3 files."),
    ],
)
def test_flags_become_keywords(message, spelt):
    assert for_python(message, declared(BuildSettings)) == spelt


def test_only_the_functions_own_keywords_are_named():
    assert for_python("Say --group, not --within.", declared(PredictSettings)) == "Say groups=, not --within."
