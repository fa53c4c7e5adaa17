"""`python -m demo [SCENE...]` plays the scenes named, or all of them."""

import argparse
import sys

from demo.narrator import Narrator
from demo.scenes import (
    capacity,
    incident,
    kubernetes,
    late_write,
    launches,
    orphans,
    prevention,
    resizes,
    schedules,
)
from sandbox import Sandbox

SCENES = {
    "capacity": capacity,
    "schedules": schedules,
    "incident": incident,
    "orphans": orphans,
    "late-write": late_write,
    "kubernetes": kubernetes,
    "resizes": resizes,
    "launches": launches,
    "prevention": prevention,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m demo")
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(SCENES))
    chosen = parser.parse_args().scenes or list(SCENES)
    if unknown := [name for name in chosen if name not in SCENES]:
        parser.error(f"no scene is called {unknown[0]}; choose from: {', '.join(SCENES)}")

    say = Narrator(sys.stdout)
    with Sandbox() as sandbox:
        say.note(f"AWS is simulated at {sandbox.url}. The functions and the CLI are the real ones.")
        for number, name in enumerate(chosen, start=1):
            sandbox.reset()
            say.heading(f"{number}/{len(chosen)}  {SCENES[name].TITLE}")
            SCENES[name].play(sandbox, say)
            sandbox.check()
    return 0


if __name__ == "__main__":
    sys.exit(main())
