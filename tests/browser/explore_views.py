"""Checks of what Explore shows against Python's own sets."""

import numpy as np
import pytest

import jaxcore
from tests.browser.reading import go, members, on_p_axis


def check_views(page, built, score, predictor, views, never_empty=False, **options):
    fitted, (logits, labels), names = built.fitted(score, predictor, **options), built.test, built.test_names
    numerators, totals = (
        np.float64(fitted.numerators(logits, names=names)),
        np.asarray(fitted.group_sizes) + 1,
    )
    for image, epsilon in views:
        go(page, image=image + 1, epsilon=epsilon, score=score, predictor=predictor)
        p = numerators[image] / totals
        conformal = fitted.sets(logits, epsilon, names=names, never_empty=never_empty)[image]
        for kind, expected, value in (
            ("conformal", conformal, p),
            ("model", jaxcore.model_sets(logits, epsilon)[image], logits[image]),
        ):
            listed = members(page, kind)
            assert sorted(listed) == np.flatnonzero(expected).tolist()
            assert (np.diff(value[listed]) <= 0).all()
            assert ("Holds" in page.inner_text(f"#{kind}-set .verdict")) == expected[labels[image]]
        assert page.text_content("#true-label") == built.classes[labels[image]]
        assert on_p_axis(page, ".marker") == pytest.approx(p.max(), abs=1e-4)
        assert on_p_axis(page, ".epsilon") == pytest.approx(epsilon, abs=1e-4)
        label = int(labels[image])
        go(page, image=image + 1, epsilon=epsilon, score=score, predictor=predictor, label=label)
        assert on_p_axis(page, ".marker") == pytest.approx(p[label], abs=1e-4)
        spelled = f"{numerators[image, label]:,.3f}".rstrip("0").rstrip(".")
        assert f"= {spelled} / {totals[label]:,} " in page.text_content("#fraction")
        assert ("is in the set" in page.inner_text("#ecdf-verdict")) == conformal[label]
