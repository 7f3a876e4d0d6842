"""What a user can say about a file that the file does not say itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """Each field is the command line's option of that name. None leaves it to the file."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    skip_lines: tuple[range, ...] = ()
    #: The decimal mark of cells that can be read both ways, such as 1.234.
    decimal: str | None = None
    #: One of `dates.ORDERS`.
    date_order: str | None = None
    #: Text that stands for no value, in any column.
    missing: tuple[str, ...] = ()

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skip_lines)
