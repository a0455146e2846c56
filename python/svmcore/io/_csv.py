"""`read_csv`."""

from .._base._types import Estimator
from .._model import Model
from ._dataset import Dataset, trained_on
from ._request import AUTO, Key, Keys, Request
from ._streams import File, reading


def read_csv(
    file: File,
    *,
    target: Keys | None = AUTO,
    like: Dataset | Model | Estimator | None = None,
    fill_missing: bool = False,
    text: Keys = (),
    ignore: Keys = (),
    header: bool | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: object = None,
    dates: str | None = None,
    skip_unlabelled: bool = False,
    weight: Key | None = None,
    groups: Key | None = None,
    time: Key | None = None,
) -> Dataset:
    """Read a CSV or TSV file as a spreadsheet saves it, or a Parquet or ARFF file.

    A column is given by its name, or by its position as in a list. Text that is no column's name
    may be "first", "last", or a number that counts from 1, as on the command line. Whatever
    is doubtful gets a warning. docs/tables.md gives the rules.

    Parameters
    ----------
    file : path, "-" for standard input, or a binary stream
        Plain, or compressed with gzip, bzip2 or xz.
    target : column, a list of them, or None for no labels
        By default the column named target, label or class, or else the last. Without a header it
        is the first, if that alone holds classes.
    like : Dataset, Model or fitted estimator, optional
        The training data, or its model. Its columns are then found by name, and read as it read
        them. The target is read if it is there.
    fill_missing : bool
        Accept missing cells. `Dataset.train` then stores each column's median, or its commonest
        text, in the model, which fills them in.
    text : column, or a list of them
        Those to read as text, whatever they hold. Only an empty cell is missing there, unless
        `missing` is given.
    ignore : column, or a list of them
        Those to leave out.
    header : bool or int, optional
        Whether the first row names the columns, or the line that does, counted from 1. By default
        it is found from the contents, like the next two.
    separator : str, optional
        The one character between cells.
    decimal : {"point", "comma"}, optional
        The decimal mark. "." and "," mean the same.
    encoding : str, optional
        By default UTF-8, or UTF-16 with its byte-order mark.
    missing : str or number, or a list of them, optional
        The spellings of a missing value besides an empty cell, in any case. They replace the usual
        ones, which are ?, NA, N/A, #N/A, NaN and null.
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read 01/02/2024. By default the other dates of its column decide.
    skip_unlabelled : bool
        Leave out the rows that have no target.
    weight : column, optional
        The rows' weights in training and in scores. Like the next two, it is no feature.
    groups : column, optional
        `Dataset.tune` keeps the rows with one value of it in one fold.
    time : column, optional
        `Dataset.tune` tests each fold on rows that are later than its training rows.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        With the file, the row, the column and the cause, if a cell is wrong or ambiguous.
    """
    from ._tables import read_file

    request = Request.checked(
        like=trained_on(like),
        target=target,
        fill_missing=fill_missing,
        text=text,
        ignore=ignore,
        missing=missing,
        dates=dates,
        decimal=decimal,
        skip_unlabelled=skip_unlabelled,
        weight=weight,
        groups=groups,
        time=time,
        header=header,
        separator=separator,
        encoding=encoding,
    )
    with reading(file) as source:
        return Dataset._of(read_file(source, request))
