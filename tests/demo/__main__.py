"""`python -m demo [SCENE...]` plays the scenes named, or all of them."""

import argparse
import importlib
import pkgutil
import sys

from demo import scenes
from demo.narrator import Narrator
from sandbox import Sandbox


def main() -> int:
    found = {
        module.name: importlib.import_module(f"{scenes.__name__}.{module.name}")
        for module in pkgutil.iter_modules(scenes.__path__)
    }
    names = sorted(found, key=lambda name: found[name].ORDER)
    parser = argparse.ArgumentParser(prog="python -m demo")
    parser.add_argument("scenes", nargs="*", metavar="SCENE", help=", ".join(names))
    chosen = parser.parse_args().scenes or names
    if unknown := [name for name in chosen if name not in found]:
        parser.error(f"no scene is called {unknown[0]}; choose from: {', '.join(names)}")
    if not chosen:
        parser.error("there are no scenes in tests/demo/scenes")

    say = Narrator(sys.stdout)
    with Sandbox() as sandbox:
        say.note(f"AWS is simulated at {sandbox.url}. The functions and the CLI are the real ones.")
        for number, name in enumerate(chosen, start=1):
            sandbox.reset()
            say.heading(f"{number}/{len(chosen)}  {found[name].TITLE}")
            found[name].play(sandbox, say)
            sandbox.check()
    return 0


if __name__ == "__main__":
    sys.exit(main())
