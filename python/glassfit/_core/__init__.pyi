from ._additive import *
from ._boosting import *
from ._data import *
from ._ensemble import *
from ._family import *
from ._forest import *
from ._generalised import *
from ._large import *
from ._least_squares import *
from ._linear import *
from ._members import *
from ._neural import *
from ._optimal import *
from ._penalised import *
from ._proof import *
from ._selection import *
from ._tree import *

__version__: str
