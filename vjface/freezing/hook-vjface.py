"""PyInstaller's hook: the bundled model is data, which it would not find by itself."""

from pathlib import Path

import vjface

_PACKAGE = Path(vjface.__file__).parent

datas = [(str(_PACKAGE / "models"), "vjface/models")]
