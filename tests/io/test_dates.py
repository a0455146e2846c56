import datetime as dt
import io
import re

import numpy as np
import pandas as pd
import pytest

from svmcore.io import read_csv

pytestmark = pytest.mark.filterwarnings("error")
MOMENTS = [
    dt.datetime(2024, 1, 31, 13, 5),
    dt.datetime(1999, 2, 3, 0, 30),
    dt.datetime(2020, 9, 9, 12),
]
DAYS = [(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(1) for moment in MOMENTS]


def read(cells, **options):
    text = "date,y\n" + "".join(f'"{cell}",{at % 2}\n' for at, cell in enumerate(cells))
    return read_csv(io.BytesIO(text.encode()), **options)


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y%m%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%d.%m.%y",
            "%m/%d/%y",
        ),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y年%m月%d日"),
    ],
)
def test_each_spelling_of_a_day(form):
    # Windows' strftime takes only the letters of its code page.
    X, _ = read([re.sub("(%.)", r"{0:\1}", form).format(moment) for moment in MOMENTS])
    assert X[:, 0].tolist() == np.floor(DAYS).tolist()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M UTC", "%d/%m/%Y %H:%M"),
        *("%m/%d/%Y %I:%M:%S %p", "%a %b %d %H:%M:%S %Y", "%a, %d %b %Y %H:%M:%S GMT"),
        *("%Y-%m-%dT%H:%M%z", "%d.%m.%Y, %H:%M %z", "%Y%m%dT%H%M%S%z", "%d/%b/%Y:%H:%M:%S %z"),
    ],
)
def test_each_spelling_of_a_moment(form):
    zone = dt.timezone(dt.timedelta(hours=-3.5) if "%z" in form else dt.timedelta(0))
    X, _ = read([m.replace(tzinfo=dt.UTC).astimezone(zone).strftime(form) for m in MOMENTS])
    assert X[:, 0].tolist() == DAYS


def test_times_and_durations_count_in_days():
    assert read(["6:00", "18:00:00", "12:00 AM", "1:30 pm"]).X[:, 0].tolist() == [
        0.25,
        0.75,
        0,
        0.5625,
    ]
    spans = pd.to_timedelta([1.5, -0.25, 3], "D")
    assert read(spans.astype(str)).X[:, 0].tolist() == [1.5, -0.25, 3]


@pytest.mark.parametrize(
    "cells", [["1.2.10", "1.3.11", "2.1.10"], ["16:9", "4:3"], ["May", "June"]]
)
def test_what_is_no_date_stays_text(cells):
    assert read(cells).X[:, 0].tolist() == cells


def test_an_ambiguous_order_is_asked_for_and_then_remembered():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.warns(
        UserWarning, match="'date'.*'01/02/2024' may have the day or the month.*dates="
    ):
        assert read(cells).X[:, 0].tolist() == cells
    for order, first in (("day-first", "2024-02-01"), ("month-first", "2024-01-02")):
        data = read(cells, dates=order)
        assert data.X[0, 0] == np.datetime64(first).astype(int)
        model = data.train()
        assert read(cells, like=model).X.tolist() == data.X.tolist()
        assert model.decision_function({"date": cells[0]}) == model.decision_function(
            {"date": first}
        )
    model = read(["2024-02-01", "2024-04-03"]).train()
    with pytest.raises(ValueError, match=r"row 2, column 1 .*day or the month first.*dates="):
        read(cells, like=model)
    with pytest.raises(ValueError, match=r"Column 'date' of X, row 0: .*day or the month first"):
        model.predict({"date": cells})


def test_what_is_wrong_among_dates_is_named():
    with pytest.warns(UserWarning, match="'2023-02-29' in row 4 is not a date"):
        read(["2024-01-31", "2024-02-29", "2023-02-29"])
    with pytest.warns(UserWarning, match="'31/01/55' is read as a date after 2029"):
        read(["31/01/55", "28/02/85"])
    model = read(["2024-01-31", "2024-02-29"]).train()
    with pytest.raises(ValueError, match="'45322' is not a date"):
        read([45322, 45351], like=model)  # as a spreadsheet counts
    with pytest.raises(ValueError, match="'1706659200' is not a date"):
        model.predict({"date": 1706659200})
