"""Numbers as every message, terminal and report writes them."""


def figure(value: float) -> str:
    """To three digits, or to a whole number if it has more: `0.141`, `49.1`, `21,730`."""
    return f"{value:,.0f}" if value >= 100 else in_full(float(f"{value:.3g}"))


def in_full(value: float) -> str:
    """Unrounded, so that a near miss doesn't look like its bound."""
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def compact(value: float) -> str:
    """To three digits, with a suffix: `57.3M`."""
    value = float(f"{value:.3g}")
    for suffix, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return in_full(value)


def counted(value: float, noun: str, plural: str = "") -> str:
    """`1 entry`, `2,000 entries`."""
    return f"{figure(value)} {noun if figure(value) == '1' else plural or noun + 's'}"


def dollars(usd: float) -> str:
    """To the cent, or to two digits if it is less."""
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else f"${in_full(float(f'{usd:.2g}'))}"
