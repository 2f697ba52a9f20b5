"""Logs of events and of requests, each with a pattern that a model should find."""

import random

USERS = ["--user", "user", "--item", "item"]
TIMED = [*USERS, "--time", "time"]
QUICK = ["--dim", 16, "--precision", "fp32"]
GENRES, TITLES = 10, 20


def item(genre, title):
    return f"g{genre}t{title}"


def events(users=600, seed=0, genres=range(GENRES), prefix="u"):
    """Each user keeps to one genre, and takes its titles in order from some start."""
    chance = random.Random(seed)
    rows = []
    for user in range(users):
        genre, start = chance.choice(genres), chance.randrange(TITLES)
        for step in range(chance.randrange(3, 9)):
            taken = item(genre, (start + step) % TITLES)
            rows.append({"user": f"{prefix}{user}", "item": taken, "time": 100 * step + user})
    return rows


def sequel(of):
    genre, title = of[1:].split("t")
    return item(genre, (int(title) + 1) % TITLES)


def by_user(rows):
    items = {}
    for row in rows:
        items.setdefault(row["user"], []).append(row["item"])
    return items


def next_events(rows):
    last = {user: items[-1] for user, items in by_user(rows).items()}
    return [{"user": user, "item": sequel(taken), "time": 10**6} for user, taken in last.items()]


def catalogue(titles=TITLES):
    pairs = [(genre, title) for genre in range(GENRES) for title in range(titles)]
    return [{"item": item(genre, title), "genre": f"genre {genre}"} for genre, title in pairs]


def requests(count=400, seed=0):
    """A row's grade is its quality against the others of its request, whose rows lie apart."""
    chance = random.Random(seed)
    rows = []
    for request in range(count):
        qualities = sorted((chance.random() for _ in range(8)), reverse=True)
        for grade, quality in zip([2, 1, 1, 0, 0, 0, 0, 0], qualities, strict=True):
            seen = f"{quality + chance.gauss(0, 0.05):.3f}"
            shop = f"s{chance.randrange(30)}"
            rows.append({"grade": grade, "request": request, "quality": seen, "shop": shop})
    chance.shuffle(rows)
    return rows
