"""From a file or a frame to its contents. This and what it imports are all that load Arrow."""

from contextlib import suppress

from .._base._types import DataFrame
from . import _second_table, _training_table
from ._arff import arff_sheet
from ._contents import Contents
from ._delimited import delimited_sheet
from ._request import Heading, Request
from ._sheet import Sheet, frame_sheet, parquet_sheet
from ._streams import Source
from ._summary_rows import leave_out_summaries


def _contents(sheet: Sheet, request: Request) -> Contents:
    if not len(sheet):
        raise sheet.origin.fault("the file has no rows of data")
    # Whoever predicts for a frame expects one answer for each of its rows.
    leave_out_summaries(sheet, only_warn=request.like is not None and sheet.separator is None)
    if request.like is None:
        return _training_table.read_for_training(sheet, request)
    return _second_table.read_for_prediction(sheet, request, request.like)


def read_frame(frame: DataFrame, request: Request) -> Contents:
    return _contents(frame_sheet(frame, request.missing), request)


def read_file(source: Source, request: Request) -> Contents:
    def verbatim(heading: Heading) -> set[int]:
        with suppress(ValueError):  # the first rows may not show all the columns
            if request.like is None:
                return _training_table.verbatim(heading, request)
            return _second_table.verbatim(heading, request, request.like)
        return set(range(heading.width))

    if not (source.is_parquet or source.is_arff):
        return _contents(delimited_sheet(source, request, verbatim), request)
    for name in ("header", "separator", *["encoding"] * source.is_parquet):
        if getattr(request, name) is not None:
            kind = "Parquet" if source.is_parquet else "ARFF"
            raise source.fault(f"{source.flag(name)} does not apply to {kind} files")
    if source.is_arff:
        return _contents(arff_sheet(source, request, verbatim), request)
    return _contents(parquet_sheet(source, request.missing), request)
