"""Numbers as people read them."""


def percent(share: float | None) -> str:
    """Short, but never rounded to 0% or 100% when it is not."""
    if share is None:
        return "\N{EN DASH}"
    if 0 < share < 0.0001:
        return "under 0.01%"
    if 0.9999 < share < 1:
        return "over 99.99%"
    places = 2 if min(share, 1 - share) < 0.01 else 1
    return f"{share * 100:.{places}f}".rstrip("0").rstrip(".") + "%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
