"""A section is a generator of tables. The first line of its docstring describes it in `--help`."""

from .calls import calls, write_through
from .events import events
from .graphs import embedded, graphs, links, sync, typescript
from .memory import memory, soak
from .policy import policy
from .reads import cold, history
from .rest import rest
from .storage import storage
from .wide import wide_checkpoints, wide_threads, wide_values

_USUAL = [graphs, calls, sync, typescript, write_through, embedded, links]
_USUAL += [rest, policy, memory, cold, history, events, storage]
_LONG = [wide_threads, wide_checkpoints, wide_values, soak]

SECTIONS = {section.__name__.replace("_", "-"): section for section in _USUAL + _LONG}
LONG_SECTIONS = [name for name, section in SECTIONS.items() if section in _LONG]
