"""Like many numerical packages, this one falls back to a second back end if the first fails."""

try:
    from fastops._threaded import sum_of_squares

    BACK_END = "the threaded back end"
except ImportError:
    from fastops._serial import sum_of_squares

    BACK_END = "the serial back end"

__all__ = ["BACK_END", "sum_of_squares"]
