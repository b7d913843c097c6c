"""Draw the README's picture from the quickstart. Run it from the top of the repository."""

import runpy

comparison = runpy.run_path("examples/quickstart.py")["comparison"]
comparison.plot("distribution").figure_.savefig("doc/quickstart.png", dpi=90)
