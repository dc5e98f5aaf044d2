"""Runs the manual's Python examples against a server, and validates its OpenAPI description.

Usage: python_clients.py [SCRIPT]

SCRIPT, if given, is run with the URL of a fresh server.
"""

import json
import re
import subprocess
import sys

from openapi_spec_validator import validate

from server import ROOT, start_server


def main() -> None:
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert examples
    with start_server() as server:
        program = "\n".join(examples).replace("http://127.0.0.1:14240", server.url)
        subprocess.run([sys.executable, "-c", program], check=True)
        description = json.loads(server.send_request("GET", "/openapi.json"))
        validate(description)
    print(f"{len(examples)} examples ran, and {len(description['paths'])} paths have a valid description")
    for script in sys.argv[1:]:
        with start_server() as server:
            subprocess.run([sys.executable, script, server.url], check=True)


if __name__ == "__main__":
    main()
