from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tests import reference
from vjface.cascade import ScanSettings, Stage
from vjface.classify import classify
from vjface.detection.fast import plans, readers, sheets
from vjface.detection.fast.votes import exact_type
from vjface.detection.merge import merge
from vjface.detection.pipeline import find_objects
from vjface.detection.pyramid import Level
from vjface.detection.scan import Scanner


def verdict(cascade, pixels, x, y):
    window = pixels[y:, x:][None, : cascade.window[1], : cascade.window[0]]
    return tuple(column.item() for column in classify(cascade, window))


@pytest.fixture(params=["as planned", "dense", "sliced", "gathered", "gathered by corner"])
def _each_way(request, monkeypatch):
    """Make each way of reading windows the cheapest, in small blocks."""
    costs = {
        "dense": {"_GATHER": 1e6, "_PICK": 1e6},
        "sliced": {"_GATHER": 1e6, "_PICK": 0, "_RUN": 0},
        "gathered": {"_SLICE": 1e6, "_KIND": 1e9},
        "gathered by corner": {"_SLICE": 1e6, "_KIND": 0, "_RUN": 0},
    }
    for name, cost in costs.get(request.param, {}).items():
        monkeypatch.setattr(plans, name, cost)
    monkeypatch.setattr(plans, "_SLICED_AT_ONCE", 400)
    if request.param == "gathered by corner":
        monkeypatch.setattr(readers, "_MANY", 0)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize(
    ("window", "stride", "carry", "trees"),
    [
        ((12, 12), 2, True, False),
        ((13, 8), 1, False, True),
        ((9, 14), 3, True, True),
        ((30, 28), 2, True, False),
    ],
)
def test_scan_equals_a_window_by_window_loop(monkeypatch, window, stride, carry, trees):
    monkeypatch.setattr(sheets, "TILE_SIDE", 20)
    rng = np.random.default_rng(stride)
    cascade = reference.random_cascade(rng, window, [2, 9, 1, 1, 2, 20], carry, trees, on_grid=4)
    pixels = rng.integers(0, 256, (41, 47), dtype=np.uint8)
    pixels[:16, :16] = 7
    expected, depths = {}, []
    for y in range(0, 41 - window[1] + 1, stride):
        for x in range(0, 47 - window[0] + 1, stride):
            depth, total = verdict(cascade, pixels, x, y)
            depths.append(depth)
            if depth == len(cascade.stages):
                expected[x, y] = total

    scanner, found, ranks = Scanner(cascade), {}, []
    for sheet in sheets.pack([Level(pixels[None], 1, 0, stride)], window):
        places, totals, _ = scanner.scan(sheet)
        found |= dict(
            zip(
                map(tuple, sheet.boxes(places, cascade.box)[:, :2]),
                totals,
                strict=True,
            )
        )
        ranks += scanner.rank_sheet(sheet).tolist()
        assert scanner.score_windows(sheet.patches(places, window)).tolist() == totals.tolist()
    assert expected
    assert found == expected
    assert sorted(np.floor(ranks)) == sorted(depths)


def test_refining_adds_the_diagonal_neighbours_of_promising_windows():
    rng = np.random.default_rng(0)
    scan = ScanSettings(refine_after=3, slack=0.5, stretch=False)
    cascade = reference.random_cascade(rng, (12, 12), [2, 2, 2, 9], scan=scan)
    lenient = replace(
        cascade, stages=(*cascade.stages[:3], cascade.stages[3]._replace(threshold=-0.5))
    )
    grey = rng.integers(0, 256, (31, 36), dtype=np.uint8)
    verdicts = {(x, y): verdict(lenient, grey, x, y) for x, y in product(range(25), range(20))}
    seeds = [
        (x, y) for (x, y), (depth, _) in verdicts.items() if depth >= 3 and x % 2 == y % 2 == 0
    ]
    near = {(x + i, y + j) for x, y in seeds for i, j in [(0, 0), *product((-1, 1), repeat=2)]}
    no_vetoes = [stage._replace(threshold=-99) for stage in cascade.stages[:2]]
    excused = replace(lenient, stages=(*no_vetoes, *lenient.stages[2:]))
    hits = []
    for x, y in near & set(verdicts):
        depth, total = verdict(excused, grey, x, y)
        hits += [(x, y, 12, 12, total)] * (depth == 4)
    expected = merge(cascade, np.array(hits)[:, :4], np.array(hits)[:, 4], np.ones(len(hits)))
    found = find_objects(Scanner(cascade), grey, max_size=12, min_score=0.5)
    assert any(x % 2 for x, *_ in hits)
    assert np.array_equal(found.boxes, expected.boxes)
    assert np.array_equal(found.scores, cascade.score_map(expected.evidence))


@pytest.mark.parametrize("refine_after", [None, 1])
@pytest.mark.parametrize(("size", "bonus"), [(6, 0), (12, 0), (48, 1), (192, 1.5)])
def test_the_size_bonus_lowers_every_threshold_for_larger_windows(size, bonus, refine_after):
    rng = np.random.default_rng(0)
    scan = ScanSettings(refine_after=refine_after)
    cascade = reference.random_cascade(rng, (12, 12), [2, 9, 3], scan=scan)
    favoured = replace(cascade, scan=replace(scan, size_bonus=0.5))
    lowered = replace(cascade, stages=tuple(s._replace(threshold=-bonus) for s in cascade.stages))
    grey = rng.integers(0, 256, (4 * size, 4 * size), dtype=np.uint8)
    found, expected = (
        find_objects(Scanner(model), grey, min_size=size, max_size=size)
        for model in (favoured, lowered)
    )
    assert len(expected)
    assert found.boxes == pytest.approx(expected.boxes)
    assert found.scores == pytest.approx(expected.scores)


def test_near_misses_only_add_boxes_below_the_others():
    rng = np.random.default_rng(0)
    cascade = reference.random_cascade(rng, (12, 12), [2] * 14, scan=ScanSettings(refine_after=4))
    raised = [stage._replace(threshold=n / 2) for n, stage in enumerate(cascade.stages)]
    scanner = Scanner(replace(cascade, stages=tuple(raised)))
    grey = rng.integers(0, 256, (120, 120), dtype=np.uint8)
    every, strong = (find_objects(scanner, grey, max_size=12, min_score=s) for s in (0, 0.5))
    assert 0 < len(strong) < len(every)
    assert np.array_equal(every.boxes[: len(strong)], strong.boxes)
    assert np.array_equal(every.scores[: len(strong)], strong.scores)
    assert every.scores[len(strong) :].max() < 0.5


@pytest.mark.parametrize("refine_after", [None, 6])
def test_tiles_give_the_same_boxes_as_one_sheet(monkeypatch, refine_after):
    rng = np.random.default_rng(0)
    scan = ScanSettings(padding=3, refine_after=refine_after, size_bonus=0.2 if refine_after else 0)
    cascade = reference.random_cascade(rng, (12, 12), [2] * 12, bool(refine_after), scan=scan)
    grey = rng.integers(0, 256, (150, 210), dtype=np.uint8)
    whole = find_objects(Scanner(cascade), grey)
    monkeypatch.setattr(sheets, "TILE_SIDE", 40)
    monkeypatch.setattr(sheets, "SHEET_PIXELS", 20_000)
    tiled = find_objects(Scanner(cascade), grey)
    assert len(whole) > 3
    assert np.array_equal(tiled.boxes, whole.boxes)
    assert np.array_equal(tiled.scores, whole.scores)


@pytest.mark.parametrize("shape", [(1, 1), (11, 300), (300, 11), (80, 80)])
def test_small_or_flat_images_hold_nothing(shape):
    cascade = reference.random_cascade(np.random.default_rng(0), (12, 12), [1])
    found = find_objects(Scanner(cascade), np.full(shape, 90, np.uint8))
    assert found.boxes.shape == (0, 4)
    assert found.scores.shape == (0,)


@pytest.mark.parametrize(
    ("vote", "expected"), [(0.25, np.float32), (0.1, np.float64), (4096.25, np.float64)]
)
def test_votes_are_added_in_float32_only_where_that_is_exact(vote, expected):
    cascade = reference.random_cascade(np.random.default_rng(0), (12, 12), [1])
    tree = cascade.stages[0].trees[0]._replace(leaves=(2**-12, vote))
    assert exact_type(replace(cascade, stages=(Stage((tree,), 0),))) is expected


@pytest.mark.parametrize("refine_after", [None, 2])
@pytest.mark.usefixtures("_each_way")
def test_channel_features_get_the_plain_verdicts_too(monkeypatch, refine_after):
    monkeypatch.setattr(sheets, "TILE_SIDE", 30)
    rng = np.random.default_rng(0)
    cascade = reference.random_channel_cascade(rng, [2, 9, 1, 1, 2, 20], refine_after=refine_after)
    planes = rng.integers(0, 256, (10, 31, 37), dtype=np.uint8)
    every = np.lib.stride_tricks.sliding_window_view(planes, (10, 6, 8))[0]
    passed, totals = classify(cascade, every.reshape(-1, 10, 6, 8))
    expected = {(n % 30 * 4, n // 30 * 4): totals[n] for n in np.flatnonzero(passed == 6)}
    scanner, found = Scanner(cascade), {}
    for sheet in sheets.pack([Level(planes, 4, 0, 1)], cascade.cells):
        hits = scanner.scan(sheet)
        corners = map(tuple, scanner.boxes(sheet, hits.places)[:, :2])
        found |= dict(zip(corners, hits.totals, strict=True))
    assert expected
    assert found == expected


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize(("window", "stride"), [((12, 9), 1), ((12, 15), 2), ((60, 57), 2)])
def test_lbp_features_get_the_plain_verdicts_too(window, stride):
    rng = np.random.default_rng(0)
    cascade = reference.random_lbp_cascade(rng, window, [2, 9, 1, 20])
    # Few grey levels give ties, and light ones overflow 16 bits in a large cell.
    pixels = rng.integers(254, 256, (window[1] + 20, window[0] + 25), dtype=np.uint8)
    pixels[::2, :30] //= 2
    every = np.lib.stride_tricks.sliding_window_view(pixels, window[::-1])[::stride, ::stride]
    passed, totals = classify(cascade, every.reshape(-1, *window[::-1]))
    (sheet,) = sheets.pack([Level(pixels[None], 1, 0, stride)], window)
    assert (passed == 4).any()
    assert Scanner(cascade).scan(sheet).totals.tolist() == totals[passed == 4].tolist()
    assert np.floor(Scanner(cascade).rank_sheet(sheet)).tolist() == passed.tolist()
