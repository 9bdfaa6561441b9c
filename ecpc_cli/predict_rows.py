"""``ecpc predict`` for the model types that read one input from each row of a table.

The sets go to stdout or to a file. The batch summary goes to stdout if the sets do not, and otherwise to stderr.
"""

import argparse
import json
import sys
from itertools import compress
from typing import TYPE_CHECKING

from ecpc_cli.summary import format_group_coverage
from ecpc_cli.table_options import add_file_options, add_scale_options, add_sets_options, write_sets
from ecpc_core.errors import InputError, ScaleError
from ecpc_core.formatting import quote_value, sanitize_text
from ecpc_core.io.atomic import is_stream
from ecpc_core.models.registry import TableReader
from ecpc_core.tables.trainer import GROUP_OPTION

if TYPE_CHECKING:
    from ecpc_core.models.predictor import Predictor
    from ecpc_core.tables.inference import RowAnswers

CAVEAT = "Coverage is guaranteed, on average, for rows like those that calibrated the model, and not for other rows."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("tables")
    add_sets_options(options)
    GROUP_OPTION.add_to(options)
    add_file_options(options)
    add_scale_options(options)


def predict_rows(predictor: Predictor, reader: TableReader[Predictor], arguments: argparse.Namespace) -> None:
    if len(arguments.files) > 1:
        raise InputError(f"The model {arguments.model} reads one table at a time; got {len(arguments.files)} files.")
    options = {"encoding": arguments.encoding, "sheet": arguments.sheet}
    options |= {"scale": arguments.scale} if arguments.scale else {}
    try:
        predictions: RowAnswers = reader.predict_table(
            predictor, arguments.files[0], False if arguments.no_header else None, **options
        )
    except ScaleError as error:
        flags = " or ".join(f"--{scale}" for scale in error.scales)
        raise InputError(f"{error} Add {flags}." if flags else str(error)) from None
    if (arguments.group or arguments.only == "missed") and predictions.measured_rows.empty:
        raise InputError(
            predictions.label_warning
            or "Misses and coverage need the true labels, in a column named as in the model's own table."
        )
    findings = _format_findings(predictions, arguments)
    is_stdout_free = arguments.out and not arguments.json and not is_stream(arguments.out)
    print("\n".join(map(sanitize_text, findings)), file=sys.stdout if is_stdout_free else sys.stderr)
    if arguments.out:
        write_sets(predictions, arguments.alpha, arguments)
    if arguments.json:
        _print_json(predictions, arguments)
    elif not arguments.out:
        _print_lines(predictions, arguments)


def _format_findings(predictions: RowAnswers, arguments: argparse.Namespace) -> list[str]:
    from ecpc_core.tables.groups import Groups
    from ecpc_ui.components.markup import format_coverage
    from ecpc_ui.report.messages import format_drift, format_undercoverage

    measurement, unfamiliar = predictions.measure(arguments.alpha), (predictions.causes != "").sum()
    form = predictions.rows.attrs.get("form")
    lines = [
        measurement and format_undercoverage(measurement),
        f"Read {len(predictions):,} rows{f' ({form})' if form else ''}. {predictions.read_as}.",
        predictions.scale_warning and f"{predictions.scale_warning} If they are, add --fractions.",
        format_drift(predictions.drift),
        unfamiliar and f"Unfamiliar rows: {unfamiliar:,}.",
    ]
    if measurement is None:
        lines += [predictions.label_warning, CAVEAT * predictions.predictor.spec.split_info.is_guaranteed]
        return [line for line in lines if line]
    lower, upper = measurement.expected_coverage
    expected = f" Without drift, 95% of batches of this size have {lower:.2%} to {upper:.2%}, or more if scores tie."
    groups_note = "" if measurement.units is None else f" in {len(set(measurement.units.tolist())):,} groups"
    lines += [
        f"Coverage of the {measurement.n:,} labelled rows{groups_note}: {measurement.coverage:.2%}, for a target of "
        f"{format_coverage(measurement.alpha)}.{expected * measurement.has_valid_range}",
        predictions.label_warning,
        f"Mean set size: {measurement.mean_set_size:.3f}.",
        *format_group_coverage("Coverage by class", measurement.by_class),
    ]
    if arguments.group:
        groups = Groups.from_column(predictions.measured_rows, arguments.group)
        title = f"Coverage by {quote_value(groups.column)} (not guaranteed)"
        lines += format_group_coverage(title, measurement.compute_group_coverage(groups.names, groups.codes))
    return [line for line in lines if line]


def _print_lines(predictions: RowAnswers, arguments: argparse.Namespace) -> None:
    for chunk in predictions.iter_chunks(arguments.alpha, arguments.only):
        causes = chunk["unfamiliar"] if predictions.extra_columns else [""] * len(chunk)
        for row, labels, size, cause in zip(
            *(chunk[name].tolist() for name in ("row", "prediction set", "set size")), causes, strict=True
        ):
            unknown = " I don't know" if cause or size in (0, len(predictions.classes)) else ""
            # Class names come from an untrusted checkpoint, and could contain terminal escapes.
            note = f"  (unfamiliar: {quote_value(cause)})" if cause else ""
            print(f"row {row}: {sanitize_text(labels)}{unknown}{note}")


def _print_json(predictions: RowAnswers, arguments: argparse.Namespace) -> None:
    """Stream the JSON list, since a million objects would not fit in memory."""
    classes, rows = predictions.classes.tolist(), predictions.rows.index.tolist()
    sets, credibility, confidence = predictions.sets(arguments.alpha), predictions.credibility, predictions.confidence
    print("[", end="")
    for count, index in enumerate(predictions.select_rows(arguments.alpha, arguments.only).nonzero()[0].tolist()):
        record = {
            "row": rows[index],
            "alpha": arguments.alpha,
            "set": list(compress(classes, sets[index])),
            "p_values": dict(zip(classes, predictions.p_values[index].tolist(), strict=True)),
            "credibility": credibility[index],
            "confidence": confidence[index],
            "uncertainty": None if predictions.uncertainty is None else predictions.uncertainty[index],
            "unfamiliar": predictions.causes[index] or None,
        }
        print("," * bool(count), json.dumps(record), sep="")
    print("]")
