"""Tells PyInstaller, through its entry point, what a frozen program needs of vjface."""

from pathlib import Path


def hook_folders() -> list[str]:
    return [str(Path(__file__).parent)]
