"""Writes a shop's generated click log: one CSV a day, with a row for each item that was shown.

Each user favours a few categories, and some styles within them. The shop mostly shows users their
favourite categories, so the log says little about the others. New items arrive every day.
"""

import argparse
import csv
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

FIRST_DAY = datetime(2024, 3, 1)
DAYS = 7
USERS = 1000
FIRST_ITEMS = 500
NEW_ITEMS_A_DAY = 40
CATEGORIES = ("audio", "bikes", "books", "games", "garden", "kitchen", "shoes", "tools")
DEVICES = ("phone", "desktop", "tablet")
COLUMNS = ("time", "user_id", "device", "position", "item_id", "category", "price", "click")


@dataclass(frozen=True)
class Shop:
    """What stays the same from day to day. The matrices are [user, item]."""

    category: np.ndarray
    price: np.ndarray
    exposure: np.ndarray
    appeal: np.ndarray


def make_shop() -> Shop:
    # Unlike default_rng, RandomState draws the same numbers in every version of NumPy.
    random = np.random.RandomState(0)
    items = FIRST_ITEMS + NEW_ITEMS_A_DAY * (DAYS - 1)
    category = random.randint(len(CATEGORIES), size=items)
    price = random.lognormal(3, 0.6, items).round(2)
    quality = random.normal(0, 0.6, items) - 0.5 * (np.log(price) - 3)
    interest = random.normal(size=(USERS, len(CATEGORIES)))[:, category]
    style = random.normal(size=(USERS, 2)) @ random.normal(size=(2, items))
    exposure = np.exp(2.5 * interest + 0.5 * quality)
    return Shop(category, price, exposure, 0.5 * interest + style + quality - 1.5)


def write_day(path: Path, day: int = 1, rows: int = 40_000) -> None:
    """Days count from 1."""
    shop, random = make_shop(), np.random.RandomState(day)
    on_sale = FIRST_ITEMS + NEW_ITEMS_A_DAY * (day - 1)
    cumulative = shop.exposure[:, :on_sale].cumsum(axis=1)
    user = random.randint(USERS, size=rows)
    draws = random.rand(rows) * cumulative[user, -1]
    item = np.array([cumulative[u].searchsorted(x) for u, x in zip(user, draws, strict=True)])
    device = random.choice(len(DEVICES), rows, p=(0.6, 0.3, 0.1))
    position = random.randint(1, 11, rows)
    logit = shop.appeal[user, item] + 0.2 * device - 0.15 * position
    click = random.rand(rows) < 1 / (1 + np.exp(-logit))
    seconds = np.sort(random.randint(86_400, size=rows)).tolist()
    columns = (
        [(FIRST_DAY + timedelta(day - 1, second)).isoformat() for second in seconds],
        user,
        np.take(DEVICES, device),
        position,
        item,
        np.take(CATEGORIES, shop.category[item]),
        np.where(item % 25 == 24, "", shop.price[item].astype(str)),
        click.astype(int),
    )
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *zip(*columns, strict=True)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the files go")
    directory = parser.parse_args().directory
    directory.mkdir(parents=True, exist_ok=True)
    for day in range(1, DAYS + 1):
        write_day(directory / f"day{day}.csv", day)
    print(f"Wrote day1.csv to day{DAYS}.csv in {directory}")


if __name__ == "__main__":
    main()
