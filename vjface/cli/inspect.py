"""`vjface inspect`."""

import click

from vjface.cli.common import BUNDLED, model_file, progress_bar, refuse_overwriting
from vjface.detection.cost import windows_reaching
from vjface.errors import VjfaceError
from vjface.formats.folders import find_images
from vjface.formats.images import load_pixels
from vjface.formats.models import load_model
from vjface.report.features import save_features
from vjface.report.model_summary import summary


@click.command("inspect")
@click.argument("model", default=BUNDLED)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False),
    metavar="PICTURE",
    show_default="no picture",
    help="Draw the first features over the mean object, as PNG, JPEG, SVG or PDF.",
)
@click.option(
    "--images",
    multiple=True,
    metavar="PATH",
    show_default="none",
    help="Measure each stage's work on this image or folder. May be repeated.",
)
def command(model: str, output: str | None, images: tuple[str, ...]) -> None:
    """Show a model's stages, rates, cost and settings.

    MODEL is vjface JSON or OpenCV XML. The default, "bundled", is the bundled face model.

    \b
    Examples:
      vjface inspect cars.json -o features.png
      vjface inspect haarcascade_eye.xml --images photos
    """
    cascade = load_model(model_file(model))
    files = list(find_images(images))
    if output:
        refuse_overwriting(output, [model, *files])
        save_features(cascade, output)
    reaching = None
    if images:
        colour = cascade.family.needs_colour
        pixels = (load_pixels(file, colour) for file in progress_bar(files, unit="image"))
        reaching = windows_reaching(cascade, pixels)
        if not reaching[0]:
            raise VjfaceError(f"--images {', '.join(images)}: no image as large as the window")
    click.echo("\n".join(summary(cascade, reaching)))
