"""The base of the results that print as a table."""

from abc import ABC, abstractmethod

from .._version import Versioned
from .formatting import Table


class Printed(Versioned, ABC):
    """Prints as text in a terminal, and as HTML in a notebook."""

    @abstractmethod
    def _table(self) -> Table:
        """What to show."""

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
