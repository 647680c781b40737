"""The tasks, by the name that protocols give them."""

from collections.abc import Callable

from experiment.tasks.balls import BallTask
from experiment.tasks.base import Task
from experiment.tasks.looming import LoomingTask
from protocols.loading import ProtocolFile
from stimuli.screen import Screen

TASKS: dict[str, Callable[[ProtocolFile, Screen], Task]] = {"looming": LoomingTask, "balls": BallTask}
