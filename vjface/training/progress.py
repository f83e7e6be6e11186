"""What the trainer tells its `progress` callback."""

from collections.abc import Callable
from typing import NamedTuple

from vjface.cascade import Stage


class Step(NamedTuple):
    """`done` of about `total` units of the task now running."""

    task: str
    done: int
    total: int


class StageDone(NamedTuple):
    """A finished stage, counted from 1. If `capped`, it closed before its rates held."""

    number: int
    stage: Stage
    capped: bool
    faces: int
    negatives: int


class Notice(NamedTuple):
    """Something that the user should read."""

    text: str


class Verdict(Notice):
    """The last event: what the model found in pictures that it did not learn from."""


Event = Step | StageDone | Notice
Progress = Callable[[Event], None]
