import csv
import errno
import hashlib
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from tests.formats.annotations.samples import write, write_set
from tests.formats.model_samples import OLD_XML
from tests.photographs import ASTRONAUT, ASTRONAUT_FACE, ROOT
from vjface import Detector, evaluate_images
from vjface.cascade import ScanSettings
from vjface.cli import main
from vjface.report import evaluation, legend

HEADER = "image,x,y,width,height,score\n"
GIVEN = ["--truth", "t.csv", "--detections", "found.csv"]


@pytest.fixture(autouse=True)
def _in_folder_with_truth_and_detections(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_set(Path(), "csv")
    write(Path("found.csv"), HEADER + "a.jpg,10,20,30,40,0.9\nb.jpg,5,5,20,20,0.8\n")


def vjface(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--jobs", "1"], catch_exceptions=False)


def evaluate(*arguments):
    return vjface("eval", "-o", "out", *arguments)


def metrics():
    return json.loads(Path("out/metrics.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path("out/report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_given_detections_need_no_model_and_no_images():
    for image in Path().glob("*.jpg"):
        image.unlink()
    done = vjface("evaluate", "-o", "out", *GIVEN)
    assert done.exit_code == 0
    assert "33.3%" in done.stdout
    assert "1 of the truth's 3 images are absent" in done.stderr
    files = {"rp.png", "rp.csv", "froc.png", "froc.csv", "metrics.json", "report.html"}
    assert set(contents("out")) == files
    assert list(metrics()) == ["found"]
    recalls = metrics()["found"]["images"]["recall_at_false_positives"]
    assert {recalls[str(count)] for count in (10, 31, 50, 65, 78, 95, 167)} == {1 / 3}
    points = list(csv.DictReader(Path("out/rp.csv").read_text().splitlines()))
    assert [point["threshold"] for point in points] == ["inf", "0.9", "0.8"]
    assert [float(point["one_minus_precision"]) for point in points] == [0, 0, 0.5]


def test_the_output_of_detect_reads_back_to_the_models_figures_in_every_format():
    shutil.copytree(ROOT / "data", "data")
    arguments = ["--truth", "data/boxes.csv", "--model", "bundled", "--min-size", 60]
    formats = ["csv", "json", "coco", "fddb"]
    for name in formats:
        options = ["--min-size", 60, "--min-score", 0, "--format", name, "-o", f"{name}.txt"]
        assert vjface("detect", "data/photos", *options).exit_code == 0
        arguments += ["--detections", f"{name}.txt"]
    assert evaluate(*arguments).exit_code == 0
    figures = metrics()
    assert list(figures) == ["bundled", *formats]
    usual = {name: each["images"].pop("at_default_threshold") for name, each in figures.items()}
    assert all(each["images"] == figures["bundled"]["images"] for each in figures.values())
    assert vjface("detect", "data/photos", "--min-size", 60, "-o", "usual.csv").exit_code == 0
    as_run = evaluate_images("data/boxes.csv", detections="usual.csv").at_default_threshold
    assert usual["bundled"] == as_run | {"threshold": Detector().min_score}
    digest = hashlib.sha256(Path("data/boxes.csv").read_bytes()).hexdigest()
    assert figures["csv"]["truth"]["sha256"] == digest
    scan = figures["bundled"]["settings"]["scan"]
    assert (scan["min_size"], scan["scale_factor"]) == (60, Detector().cascade.scan.scale_factor)
    assert figures["bundled"]["images"]["recall_at_false_positives"]["10"] == 1


def test_the_recorded_scan_has_the_models_own_sizes():
    cascade = replace(Detector().cascade, scan=ScanSettings(min_size=70, max_size=90))
    scan = evaluate_images("t.csv", model=Detector(cascade, max_size=80)).settings["scan"]
    assert (scan["min_size"], scan["max_size"]) == (70, 80)


@pytest.mark.parametrize("neighbors", [None, 0, 2])
def test_a_cascade_of_opencvs_is_scored_at_the_threshold_that_detect_uses(neighbors):
    model = write(Path("old.xml"), OLD_XML)
    options = [] if neighbors is None else ["--min-neighbors", neighbors]
    assert evaluate("--truth", "t.csv", "--model", model, *options).exit_code == 0
    figures, usual = metrics()["old"], Detector(model, min_neighbors=neighbors).min_score
    assert figures["images"]["at_default_threshold"]["threshold"] == usual
    assert figures["settings"]["scan"]["min_neighbors"] == neighbors


def test_windows_skip_and_name_an_unreadable_file():
    write(Path("faces/broken.png"), "not a picture")
    x, y, width, height = map(int, ASTRONAUT_FACE)
    Image.open(ASTRONAUT).crop((x, y, x + width, y + height)).save("faces/face.png")
    done = evaluate("--faces", "faces", "--non-faces", ROOT / "data/backgrounds/text.jpg")
    assert done.exit_code == 1
    assert "broken.png" in done.stderr
    files = {"roc.png", "roc.csv", "det.png", "det.csv", "metrics.json", "report.html"}
    assert set(contents("out")) == files
    figures = metrics()["bundled"]["windows"]
    assert figures["auc"] > 0.9 > 0.1 > figures["equal_error_rate"]
    assert "0.01" in figures["detection_rate_at"]


def test_equal_stems_are_told_apart_and_each_can_have_its_own_adjustment():
    write(Path("new/found.csv"), HEADER + "a.jpg,17.5,30,15,20,1\n")
    more = ["--detections", "new/found.csv", "--detections", "new/found.csv"]
    assert evaluate(*GIVEN, *more, "--adjust-boxes", "new/found=0,0,2,2").exit_code == 0
    found = {name: each["images"]["true_positives"] for name, each in metrics().items()}
    assert found == {f"{Path.cwd().name}/found": 1, "new/found": 1, "new/found-2": 0}


def test_the_page_is_self_contained_and_names_stay_text():
    name, file = "<img src=x onerror='alert(1)'>&amp;.jpg", "=<b>$_{^$脸.csv"
    shutil.copy("a.jpg", name)
    write(Path("t.csv"), f"image,x,y,width,height\n{name},-5,-5,30,30\n")
    write(Path(file), f"{HEADER}{name},190,90,50,50,2\n{name},900,900,0,0,1\n")
    assert evaluate("--truth", "t.csv", "--detections", file).exit_code == 0
    page = Page()
    assert name in page.text and file in page.text
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"][:15] for tag, attributes in page.tags if tag == "img"]
    assert sources == ["data:image/png;"] * 2 + ["data:image/jpeg"] * 3
    assert "\n=" not in Path("out/rp.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("not a picture")])
def test_an_image_that_a_model_cannot_read_stops_the_run(damage):
    damage(Path("c.jpg"))
    done = evaluate("--truth", "t.csv")
    assert (done.exit_code, done.stderr[:13]) == (1, "Error: c.jpg:")
    assert not Path("out/metrics.json").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give --truth"),
        (["--faces", "x"], "go together"),
        (["--faces", "x", "--non-faces", "y", "--detections", "z"], "without --truth"),
        (["--faces", "x", "--non-faces", "y", "--margin", "-1"], "--margin"),
        (["--faces", ".", "--non-faces", "y"], "would become samples"),
        ([*GIVEN, "--min-size", "30"], "--min-size has no effect without --model"),
        ([*GIVEN, "--iou", "50"], "--iou"),
        ([*GIVEN, "--adjust-boxes", "1,2"], "--adjust-boxes"),
        ([*GIVEN, "--adjust-boxes", "lost=0,0,1,1"], "the names are found"),
    ],
)
def test_wrong_usage_is_one_line(arguments, cause):
    done = evaluate(*arguments)
    assert done.exit_code == 2
    assert cause in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("through_link", [False, True])
def test_no_output_overwrites_an_input(through_link):
    write(Path("out/rp.csv"), Path("found.csv").read_text())
    Path("link.csv").symlink_to("out/rp.csv")
    before = contents("out")
    done = evaluate(
        "--truth", "t.csv", "--detections", "link.csv" if through_link else "out/rp.csv"
    )
    assert (done.exit_code, contents("out")) == (2, before)
    assert "would overwrite the input" in done.stderr


def test_a_full_disk_leaves_the_earlier_report_whole(monkeypatch):
    def fills_the_disk(plot, curves):
        yield "name,threshold"
        raise OSError(errno.ENOSPC, "No space left on device")

    for name in ("rp.png", "rp.csv", "metrics.json"):
        write(Path("out", name), "earlier")
    before = contents("out")
    monkeypatch.setattr(evaluation, "csv_text", fills_the_disk)
    done = evaluate(*GIVEN)
    assert (done.exit_code, contents("out")) == (1, before)
    assert "rp.csv: cannot write: No space left" in done.stderr


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_in_any_script_gets_a_label_that_can_be_read(caplog):
    # No font has U+0378, which is unassigned.
    names = ["人脸", "a\u0378", "Лицо"]
    files = [word for name in names for word in ("--detections", shutil.copy("found.csv", name))]
    done = evaluate("--truth", "t.csv", *files)
    assert list(metrics()) == names
    assert list(legend.legend_labels(names).values())[1:] == ["detector 2 in the table", "Лицо"]
    assert "is 'detector 2 in the table' in the plots" in done.stderr
    assert not caplog.records


def test_one_part_of_a_data_set_is_scored_and_named():
    write(Path("train.csv"), "image,x,y,width,height\nc.jpg,0,0,20,25")
    write(Path("val.csv"), "image,x,y,width,height\na.jpg,10,20,30,40\nb.jpg")
    done = evaluate("--truth", ".", "--part", "validation", "--detections", "found.csv")
    assert "read val (2 images); left out train" in done.stderr
    assert metrics()["found"]["images"]["average_precision"] == 1


def test_a_model_searches_only_the_page_that_the_truth_describes():
    photo = Image.open(ASTRONAUT)
    photo.save("two.tif", save_all=True, append_images=[photo])
    write(Path("t.csv"), "image,x,y,width,height\ntwo.tif," + ",".join(map(str, ASTRONAUT_FACE)))
    usual = evaluate_images("t.csv", resamples=0).at_default_threshold
    assert (usual["recall"], usual["false_positives"]) == (1, 0)


@pytest.mark.parametrize("format_name", ["yolo", "voc"])
@pytest.mark.parametrize("labels", ["labels", "photos"])
def test_the_label_files_of_detect_read_back_as_truth(format_name, labels):
    for name in ("photos/one/a.png", "photos/test/a.png"):
        Image.open(ASTRONAUT).crop((100, 0, 350, 250)).save(write(Path(name), ""))
    assert vjface("detect", "photos", "--format", format_name, "-o", labels).exit_code == 0
    images = None if labels == "photos" else "photos"
    usual = evaluate_images(labels, images=images, iou=0.95, resamples=0).at_default_threshold
    assert (usual["recall"], usual["precision"]) == (1, 1)
