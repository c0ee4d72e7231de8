"""Several models' sources, as named runs of the same examples."""

import numpy as np

import jaxcore
from tests.support import seeded
from tests.support.scenes import FLAGS, ONE
from tests.support.tables import roles


def test_a_models_name_may_have_a_slash(run):
    np.savez("a", logits=seeded(300, 3)[0], labels=seeded(300, 3)[1])
    assert "ViT-B/16: Right" in run("evaluate", "ViT-B/16=a.npz", "b=a.npz", *FLAGS).stdout


def test_a_role_holds_for_every_model_though_one_file_has_the_column(run):
    logits, labels = seeded(300, 3)
    np.savez("a", logits=logits, labels=labels)
    np.savez("b", logits=2 * logits, labels=labels, seen=np.arange(300) % 3 == 0)
    for (study,) in jaxcore.evaluate(["a.npz", "b.npz"], column={"seen": "split"}, **ONE).studies.values():
        assert (study.run.count, roles(study.run)["seen"]) == (200, "split")
