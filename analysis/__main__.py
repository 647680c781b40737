"""`python -m analysis ...` is `analyze-sessions ...`."""

from analysis.cli import app

if __name__ == "__main__":
    app()
