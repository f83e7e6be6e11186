"""`vjface convert`."""

from pathlib import Path

import click

from vjface.cli.common import model_file, refuse_overwriting, say
from vjface.errors import OptionError
from vjface.formats.models import for_opencv, is_xml_name, load_model, save_model
from vjface.formats.opencv_xml_writer import differences_in_opencv


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT", type=click.Path(dir_okay=False, readable=False))
def command(source: str, target: str) -> None:
    """Convert a model between vjface JSON and OpenCV XML.

    OUT ends in .json or .xml. IN is either kind, or "bundled" for the bundled face model.

    \b
    Examples:
      vjface convert cars.json cars.xml
      vjface convert haarcascade_eye.xml eye.json
    """
    if Path(target).suffix.lower() not in (".json", ".xml"):
        raise OptionError(f"{target}: the name must end in .json or .xml, to choose the format")
    refuse_overwriting(target, [source], "OUT")
    cascade = load_model(model_file(source))
    if is_xml_name(target) and (companion := for_opencv(cascade)) is not cascade:
        say("OpenCV has no looks, so this is the bundled Haar cascade, which finds fewer faces.")
        cascade = companion
    save_model(cascade, target)
    if is_xml_name(target) and (differences := differences_in_opencv(cascade)):
        say(f"Wrote {target}. What differs in OpenCV:")
        for difference in differences:
            say(f"- {difference}")
