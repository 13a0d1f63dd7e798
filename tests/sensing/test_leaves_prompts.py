"""Choosing among SAM's masks: first with drawn masks in its place, and then with the model."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from rootzone.errors import RootzoneError
from rootzone.extras import MissingExtra
from rootzone.sensing import pretrained
from rootzone.sensing.contract import Capture
from rootzone.sensing.leaves import stored
from rootzone.sensing.leaves.marking import Marking
from rootzone.sensing.leaves.prompting import candidates, encoded
from rootzone.sensing.leaves.proposals import proposed
from rootzone.sensing.leaves.shapes import innermost, iou
from rootzone.sensing.leaves.stored import Leaf
from rootzone.simulate.canopy import Camera, write_canopy
from rootzone.study.captures.leaves import SAM, LeafCaptures

Y, X = np.mgrid[:256, :256]
LEAF, OTHER, THIRD = (np.hypot(X - x, Y - y) < 40 for x, y in ((60, 128), (130, 100), (130, 175)))
PLANT, VEIN = LEAF | OTHER | THIRD, LEAF & (np.abs(Y - 128) < 2)
CLICK = Leaf(clicks=((60, 128),))
BLACK = np.zeros((8, 8, 3), np.uint8)


@dataclass
class Drawn:
    """Answers every prompt with these masks, of which it scores the first highest."""

    answers: tuple
    shape: tuple = (256, 256)

    def masks(self, *_, **__):
        return np.where(self.answers, 8, -8).astype(np.float32), np.linspace(0.95, 0.4, len(self.answers))


def test_the_leaf_beats_a_plant_and_a_vein_that_sam_scores_higher():
    assert np.array_equal(candidates(Drawn((PLANT, VEIN, LEAF)), CLICK)[0].mask, LEAF)


def test_clicks_outrank_shape():
    both = Leaf(clicks=((60, 128), (130, 100)))
    assert np.array_equal(candidates(Drawn((LEAF, PLANT)), both)[0].mask, PLANT)
    assert np.array_equal(
        candidates(Drawn((LEAF, VEIN)), Leaf(clicks=CLICK.clicks, outside=((60, 100),)))[0].mask, VEIN
    )


def test_a_correction_changes_the_mask_as_little_as_it_can():
    prompt = Leaf(clicks=((60, 128), (130, 100)))
    assert np.array_equal(candidates(Drawn((PLANT, LEAF | OTHER)), prompt, LEAF)[0].mask, LEAF | OTHER)


def test_specks_and_glints_go_and_large_holes_stay():
    speck, glint, hole = (np.hypot(X - x, Y - y) < r for x, y, r in ((200, 20, 9), (60, 105, 3), (60, 150, 10)))
    assert np.array_equal(candidates(Drawn(((LEAF | speck) & ~glint & ~hole,)), CLICK)[0].mask, LEAF & ~hole)


def test_masks_are_stretched_to_the_image():
    mask = candidates(Drawn((LEAF | np.roll(LEAF, 120, 1),), (512, 1024)), Leaf(clicks=((240, 256),)))[0].mask
    assert iou(mask, LEAF.repeat(2, 0).repeat(4, 1)) > 0.98


@pytest.mark.parametrize(
    ("prompt", "problem"),
    [
        (Leaf(outside=((1, 1),)), "needs a click"),
        (Leaf(clicks=((256, 0),)), "outside the image"),
        (Leaf(box=(250, 0, 10, 10)), "not inside the image"),
    ],
)
def test_bad_prompts_are_refused(prompt, problem):
    with pytest.raises(RootzoneError, match=problem):
        candidates(Drawn((LEAF,)), prompt)


def test_proposals_hold_no_duplicate_and_nothing_off_the_canopy():
    picture, settings = np.dstack([PLANT * np.uint8(200)] * 3), LeafCaptures(kind="leaves", path="*", model="drawn")
    found = proposed(picture, PLANT, settings, Drawn((np.ones_like(LEAF), LEAF | OTHER)))
    # The clicks on both of the joined leaves give one mask, and that on the third gives only the whole image.
    assert np.array_equal(found.labels, LEAF | OTHER)


def test_a_covered_leaf_comes_back(tmp_path):
    truth = write_canopy(tmp_path / "canopy.hdr", Camera((256, 256)), np.random.default_rng(0))
    marking = Marking(Capture((truth.header,)), LeafCaptures(kind="leaves", path="*"))
    marking.encoding = Drawn((PLANT, LEAF))
    assert (marking.add(CLICK), marking.add(CLICK, choice=1)) == (1, 2)
    assert np.array_equal(marking.masks.labels, np.where(LEAF, 1, 2 * PLANT))
    marking.remove(1)
    assert np.array_equal(marking.masks.labels, 2 * PLANT)
    marking.refine(2, (130, 100), inside=False)
    assert np.array_equal(marking.masks.labels, 2 * LEAF)
    assert marking.masks.leaves == {2: Leaf(clicks=CLICK.clicks, outside=((130, 100),))}


def test_without_transformers_the_extra_is_named(monkeypatch):
    monkeypatch.delattr(pretrained, "sam", raising=False)
    monkeypatch.delitem(sys.modules, "rootzone.sensing.pretrained.sam", raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingExtra, match="extra 'vision'"):
        encoded(BLACK, SAM)


def test_a_model_that_cannot_be_had_stops_the_batch(tmp_path, monkeypatch):
    sam = pytest.importorskip("rootzone.sensing.pretrained.sam", reason="it needs the extra 'vision'")
    with pytest.raises(MissingExtra, match="is no folder"):
        encoded(BLACK, str(tmp_path / "absent"))
    with pytest.raises(MissingExtra, match=r"cannot be loaded.*config\.json"):
        encoded(BLACK, str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(MissingExtra, match="its type is 'bert'"):
        encoded(BLACK, str(tmp_path))

    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr(sam.Sam2Config, "get_config_dict", offline)
    with pytest.raises(MissingExtra, match=r"could not be downloaded \(no connection\).*watershed"):
        encoded(BLACK, "owner/model")


@pytest.mark.pretrained
def test_sam_marks_and_proposes_simulated_leaves_from_one_encoding(tmp_path, monkeypatch):
    truth = write_canopy(tmp_path / "canopy.hdr", Camera(), np.random.default_rng(7))
    capture, settings = Capture((truth.header,)), LeafCaptures(kind="leaves", path="*")
    marking, leaf = Marking(capture, settings), truth.labels == 7
    rows, columns = np.nonzero(leaf)
    for prompt in (
        Leaf(clicks=(innermost(leaf),)),
        Leaf(box=(columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)),
    ):
        assert iou(marking.preview(prompt)[0], leaf) > 0.93
    marking.refine(marking.add(Leaf(clicks=(innermost(leaf),))), (int(columns[0]), int(rows[0])))
    assert iou(marking.masks.labels == 1, leaf) > 0.9
    monkeypatch.delattr("rootzone.sensing.pretrained.sam._features")
    again = Marking(capture, settings)
    again.propose()
    labels = again.masks.labels
    assert labels.max() == 7
    assert all(max(iou(labels == i, truth.labels == j) for i in range(1, 8)) > 0.9 for j in range(1, 8))


@pytest.mark.pretrained
def test_a_click_on_a_real_leaf_beats_sams_own_choice(real_data):
    folder = real_data / "photos" / "komatsuna"
    picture = np.asarray(Image.open(folder / "images" / "rgb_00_004_03.png").convert("RGB"))
    truth = stored.read(folder / "masks" / "label_00_004_03.png", picture.shape[:2])
    encoding, scores = encoded(picture, SAM), []
    for leaf in (own for number in truth.numbers if (own := truth.labels == number).sum() > 200):
        logits, expected = encoding.masks([innermost(leaf)])
        top = np.asarray(Image.fromarray(logits[expected.argmax()]).resize(leaf.shape[::-1])) > 0
        scores.append((iou(candidates(encoding, Leaf(clicks=(innermost(leaf),)))[0].mask, leaf), iou(top, leaf)))
    ours, theirs = np.mean(scores, axis=0)
    assert ours > 0.78
    assert ours > theirs + 0.2
