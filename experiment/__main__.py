"""`python -m experiment run-session ...`: how the launcher starts commands without relying on PATH."""

import sys

from experiment import cli

{"run-session": cli.app, "check-rig": cli.check_app}[sys.argv.pop(1)]()
