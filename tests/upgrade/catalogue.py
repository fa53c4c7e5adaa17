"""The states that are recorded for each release, by its commit."""

from upgrade import states, states_28a190e
from upgrade.release import State
from upgrade.writes import CRASHES

_SECOND: list[State] = [*states.STATES, *states_28a190e.STATES, *CRASHES]
RELEASES: dict[str, list[State]] = {
    "e8cd342": states.STATES,
    # A crash that `states` has too is recorded once.
    "28a190e": list({state.__name__: state for state in _SECOND}.values()),
}
