"""`howsaid predict`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from howsaid.startup import suspend_gc

DESCRIPTION = "Score new recordings with a finished fusion study, as CSV."


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on `parser`."""
    parser.add_argument("study", metavar="STUDY_DIR", type=Path, help="results/fusion/<study>")
    parser.add_argument(
        "audio",
        metavar="AUDIO",
        type=Path,
        nargs="*",
        help="files, directories or one corpus table",
    )
    parser.add_argument("--method", help="by default, the best on validation data")
    parser.add_argument(
        "--text", action="append", default=[], help="the transcript: once, or once for each file"
    )
    parser.add_argument("--transcribe", metavar="MODEL", help="a Whisper model for missing text")
    parser.add_argument("--speaker", help="the speaker of the recordings, for `scaling: speaker`")
    parser.add_argument("--fold", type=int, help="use the model of this fold, not the mean of all")
    parser.add_argument(
        "--window", type=float, metavar="SECONDS", help="score windows of this length"
    )
    parser.add_argument("--hop", type=float, metavar="SECONDS", help="the step between windows")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the windows: .pdf, .png or .svg"
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda", "auto"], default="auto", help="for pretrained encoders"
    )
    parser.add_argument(
        "--trust-code", action="store_true", help="run the user's code that the system holds"
    )


def run_command(arguments: Namespace) -> None:
    """Run the command with the parsed `arguments`."""
    with suspend_gc():
        from howsaid.cli.predict import print_predictions

    print_predictions(arguments)
