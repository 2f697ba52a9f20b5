"""Logs whose labels follow planted effects, and the two commands of the nightly recipe."""

import numpy as np
import pandas as pd
from program import result

FIRST_NIGHT = ["--out", "model", "--resume"]
NIGHT = ["--init-from", "model", *FIRST_NIGHT]


def effects(count, *seed):
    return np.random.default_rng(seed).normal(0, 0.9, count)


def clicks_of(rows, seed, *, users=2000, items=200, taste=0, bias=-1.8):
    """The items' effects depend on `taste`, and the column `idle` has none."""
    chance = np.random.default_rng([1, seed])
    user, item = chance.integers(users, size=rows), chance.integers(items, size=rows)
    price = chance.normal(size=rows).round(3)
    logit = bias + 0.7 * effects(users, 2)[user] + effects(items, 3, taste)[item] - 0.6 * price
    return pd.DataFrame(
        {
            "clicked": (chance.logistic(size=rows) < logit).astype(int),
            "user": np.char.add("user", user.astype(str)),
            "item": np.char.add("item", item.astype(str)),
            "price": price,
            "idle": chance.choice(list("abcd"), rows),
        }
    )


def amounts_of(rows, seed, *, paying=1.0):
    """The same columns, with a heavy-tailed `spent` in place of the label."""
    chance = np.random.default_rng([4, seed])
    frame = clicks_of(rows, seed).drop(columns="clicked")
    spent = np.exp(0.8 * frame.price + chance.normal(0, 0.6, rows)) * (chance.random(rows) < paying)
    return frame.assign(spent=spent.round(3))


def with_times(frame):
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(3 * np.arange(len(frame)), unit="s")
    return frame.reset_index(drop=True).assign(shown=times)


def news_of(rows, seed=0):
    """In time order. Each item is shown only within one stretch of 400 rows."""
    stretches = []
    for hour in range(seed, seed + rows // 400):
        frame = clicks_of(400, hour, items=8, taste=hour)
        stretches.append(frame.assign(item=frame.item + f"@{hour}"))
    return with_times(pd.concat(stretches))


def saved(frame, name="night.csv"):
    frame.to_csv(name, index=False)
    return name


def digest_of(model="model"):
    return result("inspect", model)["training"]["digest"]


def auc_on(frame, model="model"):
    return result("eval", model, saved(frame, "scored.csv"))["auc"]
