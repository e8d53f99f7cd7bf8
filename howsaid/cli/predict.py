"""`howsaid predict`: predictions go to standard output as CSV, and all else to standard error."""

import sys
from argparse import Namespace

import pandas as pd

from howsaid.api.model import Model, load_model
from howsaid.corpora.tables.loading import TABLE_SUFFIXES
from howsaid.device import prepare_process
from howsaid.errors import UserError, format_count, format_list
from howsaid.reports.timeline import require_plot_path, write_timeline
from howsaid.storage import format_csv


def print_predictions(arguments: Namespace) -> None:
    """Score what the command's parsed `arguments` name."""
    has_table = any(path.name.lower().endswith(TABLE_SUFFIXES) for path in arguments.audio)
    _reject_conflicts(arguments, has_table)
    prepare_process()
    options = {
        key: getattr(arguments, key) for key in ("fold", "transcribe", "device", "trust_code")
    }
    model = load_model(arguments.study, arguments.method, **options)
    _print_method(model, arguments)
    scores = pd.DataFrame()
    if has_table:
        table, scores = model.predict_table(arguments.audio[0], speaker=arguments.speaker)
    else:
        options = {key: getattr(arguments, key) for key in ("speaker", "window", "hop")}
        table = model.predict(arguments.audio, text=arguments.text, **options)
    print(format_csv(table), end="")
    if "note" in table:
        for note, count in table["note"][table["note"] != ""].value_counts().items():
            print(f"No prediction for {format_count(count, 'row')}: {note}.", file=sys.stderr)
    if len(scores):
        text = scores.to_string(index=False, float_format="{:.3f}".format)
        print(f"Scores against the table's labels:\n{text}", file=sys.stderr)
    if arguments.plot:
        write_timeline(table, arguments.plot)


def _reject_conflicts(arguments: Namespace, has_table: bool) -> None:
    if arguments.text and arguments.transcribe:
        raise UserError("--transcribe has no effect beside --text. Give one of them.")
    if has_table and (arguments.audio[1:] or arguments.text or arguments.window or arguments.hop):
        raise UserError("a table is scored alone: without other files, --text, --window or --hop.")
    if arguments.plot:
        if arguments.window is None:
            raise UserError("--plot draws windows over time, so it needs --window.")
        require_plot_path(arguments.plot)


def _print_method(model: Model, arguments: Namespace) -> None:
    """Name the system, which the user may not have chosen, and the options that it ignores."""
    scorer = model.scorer
    is_used = dict.fromkeys(("text", "transcribe"), scorer.needs_text)
    is_used["speaker"] = scorer.is_scaled_by_speaker
    unused = [f"--{key}" for key, used in is_used.items() if getattr(arguments, key) and not used]
    suffix = f"; it has no use for {format_list(unused)}" if unused else ""
    print(f"Scoring with the method '{model.method}'{suffix}.", file=sys.stderr)
